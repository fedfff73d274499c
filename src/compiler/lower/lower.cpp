#include "compiler/lower/lower.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/ir/rewrite.h"
#include "compiler/lower/growth.h"
#include "compiler/lower/places.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/control.h"
#include "compiler/ops/external.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/random.h"
#include "compiler/partition/partition.h"

namespace rushlight {
namespace {

using Placements = std::vector<Placement>;

// These run first, so that a call with wrong sizes fails before it reserves or changes anything.
bool is_check_of_inputs(const Node& node) {
  if (!node.is(kCheck)) return false;
  return std::ranges::all_of(KernelArguments(node).integers,
                             [](const SymInt& x) { return x.stage() == 0; });
}

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, MethodBuilder& builder)
      : graph_(graph), builder_(builder), places_(graph, builder), uses_(count_uses(graph)) {}

  /// Lets the graph compute its output `output` in the memory of one of its inputs.
  void allow_update(const Placement& input, size_t output) {
    places_.allow_update(input, static_cast<int>(output));
    updates_.emplace(graph_.outputs()[output].id(), input);
  }

  /// Returns where the outputs lie.
  Placements run(const Placements& inputs, bool is_method) {
    if (is_method) builder_.grow_states(0);
    for (size_t i = 0; i < inputs.size(); ++i) places_.set(graph_.inputs()[i], inputs[i]);
    for (const Node& node : graph_.nodes()) {
      if (is_method && is_check_of_inputs(node)) lower(node);
    }
    for (int position = 0; position < std::ssize(graph_.nodes()); ++position) {
      const Node& node = graph_.nodes()[position];
      places_.set_position(position);
      if (node.is(kMap)) waiting_ = path_into_a_slice(position);
      if (std::ranges::count(waiting_, position) > 0) continue;
      if (node.is(kUpdateSlice) && !waiting_.empty()) {
        update_by_map(position);
      } else if (!is_method || !is_check_of_inputs(node)) {
        lower(node);
      }
      for (const Value result : node.outputs) update_early(result);
    }
    return places_of(graph_.outputs());
  }

 private:
  void enter(const Node& node) {
    builder_.set_source(node.source);
    builder_.set_reason(sides().reason_for(node));
  }

  void lower(const Node& node) {
    enter(node);
    if (node.is(kConstant)) return;
    if (node.is(kTransfer)) return lower_transfer(node);
    if (node.op->view != nullptr) return lower_view(node);
    if (node.is(kCheck)) return builder_.add(Check{condition_of(node), node.source});
    if (node.is(kItem)) return lower_item(node);
    if (node.is(kConcat)) return lower_concat(node);
    if (node.is(kUpdateSlice)) return lower_update_slice(node);
    if (node.is(kSeed)) return lower_seed(node);
    if (node.is(kExternal)) return lower_external(node);
    if (node.is(kIf)) return lower_if(node);
    if (node.is(kWhile)) return lower_while(node);
    lower_kernel(node);
  }

  // Otherwise the new contents of all states would wait in the arena for the graph's end.
  void update_early(Value value) {
    const auto update = updates_.find(value.id());
    if (update == updates_.end() || constant_of(value) != nullptr) return;
    const Placement& target = update->second;
    const Placement source = places_.of(value);
    if (source.buffer == target.buffer || builder_.side_of(source) != builder_.side_of(target) ||
        !places_.is_spent(target)) {
      return;
    }
    builder_.copy(source, target);
    places_.set(value, target);
  }

  const Sides& sides() const { return builder_.sides(); }

  void lower_item(const Node& node) {
    const auto& symbol = node.get<SymInt>("symbol");
    builder_.add(Read{symbol, places_.of(node.inputs[0])});
    builder_.grow_states(symbol.stage());
  }

  void lower_transfer(const Node& node) {
    const Placement target = places_.across(node.outputs[0]);
    builder_.copy(places_.of(node.inputs[0]), target);
    places_.set(node.outputs[0], target);
  }

  Placements places_of(std::span<const Value> values) {
    Placements places;
    for (const Value value : values) places.push_back(places_.of(value));
    return places;
  }

  void lower_view(const Node& node) {
    Placement place = places_.of(node.inputs[0]);
    if (!node.op->view(node, place.where)) place = places_.copy_for_view(node);
    place.where = *node.op->view(node, place.where);
    place.may_overlap |= node.is(kExpand) || node.is(kAsStrided);
    places_.set(node.outputs[0], place);
  }

  static Placement slice_of(Placement whole, int dim, const SymInt& start, Value part,
                            const SymInt& step) {
    whole.where = whole.where.slice(dim, start, part.size(dim), step);
    return whole;
  }

  void lower_concat(const Node& node) {
    const Placement whole = places_.for_result(node.outputs[0], kAnyStrides);
    SymInt start;
    for (const Value part : node.inputs) {
      builder_.copy(places_.of(part), slice_of(whole, node.dim(), start, part, 1));
      start = start + part.size(node.dim());
    }
    places_.set(node.outputs[0], whole);
  }

  // Memory that holds the first operand and may be changed: its own if nothing reads it later.
  Placement updatable_base(const Node& node) {
    const Value base = node.inputs[0];
    if (places_.can_overwrite(base, node.outputs[0])) return places_.of(base);
    Placement copy = places_.for_result(node.outputs[0], kAnyStrides);
    builder_.copy(places_.of(base), copy);
    return copy;
  }

  Placement apart_from(const Placement& target, const Placement& source) {
    return source.buffer == target.buffer ? builder_.copy_in_order(source, source.where.order())
                                          : source;
  }

  static Placement updated_slice(const Node& update, const Placement& whole) {
    return slice_of(whole, update.dim(), update.get<SymInt>("start"), update.inputs[1],
                    update.get<SymInt>("step"));
  }

  void lower_update_slice(const Node& node) {
    const Placement whole = updatable_base(node);
    builder_.copy_all({places_.of(node.inputs[1])}, {updated_slice(node, whole)});
    places_.set(node.outputs[0], whole);
  }

  // The positions of a map and its views, if they only serve to update a slice, and no step comes
  // between. Such a map waits for the update and its checks, so that it can write in place.
  std::vector<int> path_into_a_slice(int position) const {
    std::vector<int> path = {position};
    Value part = graph_.nodes()[position].outputs[0];
    // A shader may not be able to write at any strides.
    while (sides().of(part) == Side::kHost && uses_[part.id()] == 1 &&
           ++position < std::ssize(graph_.nodes())) {
      const Node& node = graph_.nodes()[position];
      if (node.is(kUpdateSlice) && node.inputs[1] == part) return path;
      if (node.op->view == nullptr && !node.is(kConstant) && !node.is(kCheck)) break;
      // A state's new contents are written at once, and the map may have to read the old.
      if (!node.outputs.empty() && updates_.contains(node.outputs[0].id())) break;
      if (std::ranges::count(node.inputs, part) == 0) continue;
      if (!node.is(kReshape) && !node.is(kPermute)) break;
      path.push_back(position);
      part = node.outputs[0];
    }
    return {};
  }

  // Runs the map at the start of `path` into the slice, if it can be. The last of its views are
  // undone on the slice, and the rest are applied to its operands.
  bool map_into_slice(std::span<const int> path, const Node& update) {
    const Node& map = graph_.nodes()[path[0]];
    const std::optional<KernelChoice> kernel = sides().kernels_of(map).choose(map);
    if (!kernel || !places_.can_overwrite(update.inputs[0], update.outputs[0])) {
      return false;
    }
    Placement target = updated_slice(update, places_.of(update.inputs[0]));
    for (; path.size() > 1; path = path.first(path.size() - 1)) {
      const Node& view = graph_.nodes()[path.back()];
      const std::optional<Strided> before = view.is(kPermute)
                                                ? target.where.permute(inverse(view.dims("order")))
                                                : target.where.reshape(view.inputs[0].shape());
      if (!before) break;
      target.where = *before;
    }
    Placements inputs = places_of(map.inputs);
    for (Placement& input : inputs) {
      if (input.buffer == target.buffer) return false;
      for (const int position : path.subspan(1)) {
        const Node& view = graph_.nodes()[position];
        const std::optional<Strided> after = view.op->view(view, input.where);
        if (!after) return false;
        input.where = *after;
      }
    }
    enter(map);
    builder_.call(sides().kernels_of(map), kernel->name, std::move(inputs), {target},
                  KernelArguments(map));
    places_.set(update.outputs[0], places_.of(update.inputs[0]));
    return true;
  }

  void update_by_map(int position) {
    const Node& update = graph_.nodes()[position];
    const std::vector<int> path = std::exchange(waiting_, {});
    if (map_into_slice(path, update)) return;
    for (const int each : path) {
      places_.set_position(each);
      lower(graph_.nodes()[each]);
    }
    places_.set_position(position);
    lower(update);
  }

  // A map may overwrite an operand that dies with it, unless it reads that memory in another way.
  std::optional<Placement> reusable_operand(const Node& node, const Placements& inputs) {
    const Value result = node.outputs[0];
    // A texture that a shader both reads and writes cannot hold quads.
    if (!node.is(kMap) || places_.has_slot(result) || sides().of(result) == Side::kDevice)
      return std::nullopt;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Placement& place = inputs[i];
      const auto is_harmless = [&](const Placement& other) {
        return other.buffer != place.buffer || other.is_same_as(place);
      };
      if (place.dtype == result.dtype() && places_.can_overwrite(node.inputs[i], result) &&
          std::ranges::all_of(inputs, is_harmless) &&
          place.where.is_same_as(Strided::dense(result.shape(), place.where.order()))) {
        return place;
      }
    }
    return std::nullopt;
  }

  Placement kernel_input(const Node& node, size_t index, const KernelChoice& kernel) {
    const Value input = node.inputs[index];
    const ConstantPtr known = constant_of(input);
    // An embedding table that is tied to a packed weight is read from those panels.
    const bool is_table = node.is(kTake) && index == 0 && node.dim() == 0 && known != nullptr &&
                          is_float(known->dtype());
    const Layout layout = is_table ? builder_.packing_of(*known) : kernel.layout_of(index);
    if (layout != Layout::kStrided) return builder_.packed(known, layout, sides().of(input));
    return places_.with_unit_stride(
        input, index < kernel.unit_dims.size() ? kernel.unit_dims[index] : kAnyStrides);
  }

  void lower_kernel(const Node& node) {
    const KernelSelector* kernels = &sides().kernels_of(node);
    if (!kernels->choose(node)) kernels = &kReferenceKernels;
    const KernelChoice kernel = *kernels->choose(node);
    if (!kernel.has_independent_rows) builder_.note_dependent_rows();

    Placements inputs;
    for (size_t i = node.op->updates_first_operand ? 1 : 0; i < node.inputs.size(); ++i) {
      inputs.push_back(kernel_input(node, i, kernel));
    }
    Placements outputs;
    if (node.op->updates_first_operand) {
      outputs.push_back(updatable_base(node));
      for (Placement& input : inputs) input = apart_from(outputs[0], input);
    } else if (const std::optional<Placement> reused = reusable_operand(node, inputs)) {
      outputs.push_back(*reused);
    }
    for (size_t i = outputs.size(); i < node.outputs.size(); ++i) {
      outputs.push_back(
          places_.for_result(node.outputs[i], i == 0 ? kernel.output_unit_dim : kAnyStrides));
    }
    for (size_t i = 0; i < outputs.size(); ++i) places_.set(node.outputs[i], outputs[i]);
    builder_.call(*kernels, kernel.name, std::move(inputs), std::move(outputs),
                  KernelArguments(node));
  }

  void lower_seed(const Node& node) {
    const Placement counter = builder_.seed_counter(sides().of(node.outputs[0]));
    const Placement seed = places_.for_result(node.outputs[0], kAnyStrides);
    builder_.copy(counter, seed);
    Graph formula;
    const Node& increment = *(formula.add_input(node.outputs[0].type()) + 1).node();
    const KernelSelector& kernels = sides().kernels_of(node);
    builder_.call(kernels, kernels.choose(increment)->name, {seed}, {counter},
                  KernelArguments(increment));
    places_.set(node.outputs[0], seed);
  }

  Placements row_major_results(const Node& node) {
    Placements results;
    for (const Value output : node.outputs) {
      results.push_back(
          builder_.allocate(output.type(), row_major(output.rank()), sides().of(output)));
      places_.set(output, results.back());
    }
    return results;
  }

  void lower_external(const Node& node) {
    builder_.note_dependent_rows();
    Step step = {.backend = node.get<std::string>("backend"),
                 .kernel = node.get<std::string>("kernel"),
                 .arguments = external_arguments(node),
                 .source = node.source,
                 .reason = std::string(sides().reason_for(node)),
                 .label = node.get<std::string>("label")};
    for (const Value input : node.inputs) step.inputs.push_back(places_.in_row_major(input));
    step.outputs = row_major_results(node);
    builder_.add(std::move(step));
  }

  void lower_if(const Node& node) {
    const Placements operands = places_of(node.inputs);
    const Placements results = row_major_results(node);
    builder_.add(If{node.get<SymInt>("condition")});
    builder_.copy_all(GraphLowering(*node.regions[0], builder_).run(operands, false), results);
    builder_.add(Else{});
    builder_.copy_all(GraphLowering(*node.regions[1], builder_).run(operands, false), results);
    builder_.add(End{});
  }

  void lower_while(const Node& node) {
    Placements operands = places_of(node.inputs);
    const Placements carried = row_major_results(node);
    GraphLowering body(*node.regions[1], builder_);
    for (size_t i = 0; i < carried.size(); ++i) {
      builder_.copy(std::exchange(operands[i], carried[i]), carried[i]);
      body.allow_update(carried[i], i);
    }
    builder_.add(Loop{});
    builder_.add(ExitUnless{GraphLowering(*node.regions[0], builder_).run(operands, false)[0]});
    builder_.copy_all(body.run(operands, false), carried);
    builder_.add(End{});
  }

  const Graph& graph_;
  MethodBuilder& builder_;
  Places places_;
  std::vector<int> uses_;
  std::vector<int> waiting_;  ///< From `path_into_a_slice`.
  /// By the id of an output, the input's memory that it is to end up in.
  std::unordered_map<int, Placement> updates_;
};

LoweredMethod lower_method(const Method& method, const Sides& sides, WeightTable& weights,
                           std::vector<State>& states) {
  LoweredMethod lowered = {method};
  MethodBuilder builder(lowered, sides, weights, states);
  const Graph& graph = *method.graph;

  Placements inputs;
  for (const Value input : graph.inputs()) {
    const auto index = static_cast<int>(inputs.size());
    const int state = index - static_cast<int>(method.input_names.size());
    inputs.push_back(builder.external(state < 0 ? Buffer::Space::kInput : Buffer::Space::kState,
                                      state < 0 ? index : method.states[state], input.type(),
                                      sides.of(input)));
  }
  Placements updated = permuted(inputs, method.mutated_inputs);
  updated.insert(updated.end(), inputs.end() - std::ssize(method.states), inputs.end());

  GraphLowering lowering(graph, builder);
  for (size_t i = 0; i < updated.size(); ++i)
    lowering.allow_update(updated[i], method.result_count() + i);
  Placements outputs = lowering.run(inputs, true);
  builder.set_reason({});

  // Results first: they may be views of what the updates overwrite.
  for (const Placement& result : std::span(outputs).first(method.result_count())) {
    const bool is_ready =
        builder.space_of(result) == Buffer::Space::kArena && result.where.is_row_major();
    lowered.results.push_back(
        is_ready ? result : builder.copy_in_order(result, row_major(result.where.rank())));
    lowered.results.back().where.strides = Strided::dense(result.where.sizes).strides;
  }
  builder.copy_all({outputs.end() - std::ssize(updated), outputs.end()}, updated);
  builder.submit();
  return lowered;
}

void add_packed_weights(const Graph& graph, const Sides& sides, WeightTable& weights) {
  for (const Node& node : graph.nodes()) {
    for (const GraphPtr& region : node.regions) add_packed_weights(*region, sides, weights);
    const std::optional<KernelChoice> kernel = sides.kernels_of(node).choose(node);
    for (size_t i = 0; kernel && i < node.inputs.size(); ++i) {
      const Layout layout = kernel->layout_of(i);
      if (layout != Layout::kStrided) weights.add(constant_of(node.inputs[i]), layout);
    }
  }
}

LoweredProgram lower_module(const Module& module, const Sides& sides) {
  WeightTable weights;
  for (const Method& method : module.methods) add_packed_weights(*method.graph, sides, weights);
  LoweredProgram program = {.states = module.states};
  for (const Method& method : module.methods)
    program.methods.push_back(lower_method(method, sides, weights, program.states));
  program.weights = weights.weights();
  return program;
}

}  // namespace

LoweredProgram lower(const Module& module, const LoweringTarget& target) {
  Sides sides(*target.kernels);
  const Module growing = with_growing_states(module);
  if (!target.kernels->is_device()) return lower_module(growing, sides);
  LoweredProgram program = lower_module(partition(growing, target.weighs_transfers, sides), sides);
  program.backend = target.kernels->name;
  target.generate_code(program);
  return program;
}

}  // namespace rushlight
