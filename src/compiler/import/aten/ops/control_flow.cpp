// Higher-order ops: those that hold graphs of their own.
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/control.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using Items = std::vector<Item>;

const Argument& positional(const Call& call, size_t index) {
  if (index >= call.node().inputs.size()) fail("expected more than {} arguments", index);
  return call.node().inputs[index].argument;
}

const Graph& graph_at(const Call& call, size_t index) {
  const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&positional(call, index).value);
  if (graph == nullptr) fail("expected argument {} to be a graph", index);
  return **graph;
}

Items items_at(const Call& call, size_t index) {
  const auto* list = std::get_if<std::vector<Argument>>(&positional(call, index).value);
  if (list == nullptr) fail("expected argument {} to be a list", index);
  Items items;
  for (const Argument& argument : *list) items.push_back(call.scope().item_of(argument));
  return items;
}

Items operator+(Items first, const Items& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Translates `source` into `target` with its inputs bound to `arguments`.
Items inline_graph(const Call& call, const Graph& source, rushlight::Graph& target,
                   const Items& arguments) {
  if (arguments.size() != source.inputs.size()) {
    fail("expected {} operands for its graph, found {}", source.inputs.size(), arguments.size());
  }
  Scope scope(source, target, call.scope().translation());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* parameter = std::get_if<Reference>(&source.inputs[i].value);
    if (parameter != nullptr) scope.bind(parameter->name, arguments[i]);
  }
  scope.translate_nodes();
  Items results;
  for (const Argument& output : source.outputs) {
    const bool is_none = std::holds_alternative<std::monostate>(output.value);
    results.push_back(is_none ? Item() : scope.item_of(output));
  }
  return results;
}

// What a region's graph sees of the operands around it. Integers are visible as they are.
// Constants are copied in, so that weights are still packed; other tensors are region inputs.
class Captures {
 public:
  Captures(const Call& call, Items items) : call_(call), items_(std::move(items)) {
    for (const Item& item : items_) {
      const bool is_integer =
          std::holds_alternative<SymInt>(item) || std::holds_alternative<SymBool>(item);
      values_.push_back(is_integer ? Value() : call.scope().value_of(item));
    }
  }

  /// `leading`, then the tensors that have to be passed.
  Values operands(Values leading = {}) const {
    for (const Value value : values_) {
      if (value && constant_of(value) == nullptr) leading.push_back(value);
    }
    return leading;
  }

  /// The items inside `region`, whose last inputs are the passed tensors.
  Items inside(rushlight::Graph& region) const {
    auto next = region.inputs().end() - std::ssize(operands());
    Items items = items_;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!values_[i]) continue;
      const ConstantPtr known = constant_of(values_[i]);
      items[i] = like(call_, items[i], known != nullptr ? constant(region, known) : *next++);
    }
    return items;
  }

  /// `value` as an item of the same kind as `model`.
  static Item like(const Call& call, const Item& model, Value value) {
    if (std::holds_alternative<Real>(model)) return Real{value};
    const Scope scope = scope_in(call, value.graph());
    if (std::holds_alternative<SymInt>(model)) return scope.read_integer(value);
    if (std::holds_alternative<SymBool>(model)) return SymBool{scope.read_integer(value)};
    const Tensor tensor = scope.fresh_tensor(value);
    if (&value.graph() != &call.graph())
      tensor.real->forbid_writes("an operand of a branch or loop");
    return tensor;
  }

 private:
  const Call& call_;
  Items items_;
  Values values_;  // Null for an integer.
};

Values values_in(const Call& call, rushlight::Graph& graph, const Items& items) {
  const Scope scope = scope_in(call, graph);
  Values values;
  for (const Item& item : items) values.push_back(scope.value_of(item));
  return values;
}

Items items_like(const Call& call, const Items& models, std::span<const Value> values) {
  if (values.size() < models.size())
    fail("expected {} results, found {}", models.size(), values.size());
  Items items;
  for (size_t i = 0; i < models.size(); ++i)
    items.push_back(Captures::like(call, models[i], values[i]));
  return items;
}

// Checks at run time that each value has the shape of its model, and writes it the same way.
Values shaped_like(Values values, const Values& models) {
  for (size_t i = 0; i < std::min(values.size(), models.size()); ++i) {
    if (values[i].rank() != models[i].rank()) continue;
    for (int dim = 0; dim < values[i].rank(); ++dim) {
      values[i].graph().require(
          {equal(values[i].size(dim), models[i].size(dim)),
           "a branch or loop must keep its shapes: expected a size of {}, found {}",
           {models[i].size(dim), values[i].size(dim)}});
    }
    values[i] = reshape(values[i], models[i].shape());
  }
  return values;
}

Outputs cond(Call& call) {
  const Item predicate = call.scope().item_of(positional(call, 0));
  const auto* boolean = std::get_if<SymBool>(&predicate);
  const SymInt holds =
      boolean != nullptr
          ? boolean->holds
          : call.scope().read_integer(cast(call.scope().value_of(predicate), DType::kBool));
  const Captures captures(call, items_at(call, 3));
  const int outer_stage = call.scope().translation().data_symbol_count;
  Items models;
  const auto branch = [&](size_t index) {
    return make_region(call, captures.operands(), [&](rushlight::Graph& region, const Values&) {
      models = inline_graph(call, graph_at(call, index), region, captures.inside(region));
      return values_in(call, region, models);
    });
  };
  const std::array regions = {branch(1), branch(2)};
  if (regions[0]->outputs().size() != regions[1]->outputs().size())
    fail("its branches differ in their results");

  // The results take the sizes of the branch that runs.
  std::vector<Shape> shapes;
  for (size_t i = 0; i < models.size(); ++i) {
    const Value first = regions[0]->outputs()[i];
    const Value second = regions[1]->outputs()[i];
    Shape& shape = shapes.emplace_back();
    for (int dim = 0; dim < first.rank(); ++dim) {
      if (std::max(first.size(dim).stage(), second.size(dim).stage()) > outer_stage) {
        fail("a result whose size depends on data read inside a branch is not supported");
      }
      shape.push_back(select(holds, first.size(dim), second.size(dim)));
    }
  }
  for (const auto& region : regions) {
    Values outputs = region->outputs();
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = reshape(outputs[i], shapes[i]);
    region->set_outputs(outputs);
  }
  return items_like(
      call, models,
      call.graph().add({&kIf, captures.operands(), {holds}, {regions[0], regions[1]}}));
}

Outputs while_loop(Call& call) {
  const Items initial = items_at(call, 2);
  const Captures captures(call, items_at(call, 3));
  const Values operands = captures.operands(values_in(call, call.graph(), initial));
  const auto run = [&](size_t index, rushlight::Graph& region, const Values& inputs) {
    const Items arguments = items_like(call, initial, inputs) + captures.inside(region);
    return values_in(call, region, inline_graph(call, graph_at(call, index), region, arguments));
  };
  const GraphPtr condition = make_region(call, operands, [&](auto& region, const Values& inputs) {
    return Values{reshape(cast(run(0, region, inputs).at(0), DType::kBool), {})};
  });
  const GraphPtr body = make_region(call, operands, [&](auto& region, const Values& inputs) {
    return shaped_like(run(1, region, inputs), inputs);
  });
  return items_like(call, initial, call.graph().add({&kWhile, operands, {}, {condition, body}}));
}

// A loop over the first dimension of `sequences` that carries `initial` and stacks the body's
// other results. Its operands are the position, the carries, the stacks, then what it only reads.
Outputs scan_loop(const Call& call, const Items& initial, const Items& sequences,
                  const Items& extras) {
  if (sequences.empty()) fail("expected a tensor to loop over");
  const Values whole = values_in(call, call.graph(), sequences);
  const SymInt length = whole[0].size(0);
  const Captures captures(call, extras);
  const int outer_stage = call.scope().translation().data_symbol_count;

  SymInt position;
  const auto step = [&](rushlight::Graph& region, const Values& inputs) {
    position = scope_in(call, region).read_integer(inputs[0], {0, INT64_MAX});
    Values rows(inputs.end() - std::ssize(captures.operands(whole)),
                inputs.end() - std::ssize(captures.operands()));
    for (Value& row : rows) row = select(row, 0, position);
    const Items arguments = items_like(call, initial, std::span(inputs).subspan(1)) +
                            items_like(call, sequences, rows) + captures.inside(region);
    return values_in(call, region, inline_graph(call, graph_at(call, 0), region, arguments));
  };
  const auto with_operands = [&](Values carried) {
    carried.insert(carried.end(), whole.begin(), whole.end());
    return captures.operands(std::move(carried));
  };

  // The stacks' types come from a trial translation of the body.
  Values carried = values_in(call, call.graph(), Items{SymInt(0)} + initial);
  const size_t first_stack = carried.size();
  const GraphPtr trial = make_region(call, with_operands(carried), step);
  for (size_t i = initial.size(); i < trial->outputs().size(); ++i) {
    const Value row = trial->outputs()[i];
    if (product(row.shape()).stage() > outer_stage) {
      fail("a result whose size depends on data read inside the loop is not supported");
    }
    carried.push_back(full(call.graph(), row.dtype(), joined({length}, row.shape()), 0));
  }

  const Values operands = with_operands(carried);
  const GraphPtr condition = make_region(
      call, operands, [&](auto&, const Values& inputs) { return Values{lt(inputs[0], length)}; });
  const GraphPtr body =
      make_region(call, operands, [&](rushlight::Graph& region, const Values& inputs) {
        Values results = step(region, inputs);
        results.insert(results.begin(), inputs[0] + 1);
        for (size_t i = first_stack; i < results.size(); ++i) {
          results[i] = update_slice(inputs[i], unsqueeze(results[i], 0), 0, position);
        }
        return shaped_like(results, inputs);
      });
  const Values& results = call.graph().add({&kWhile, operands, {}, {condition, body}});
  return Values(results.begin() + 1, results.end());
}

// One example at a time. pt2/vmap.h describes the arguments.
Outputs vmap(Call& call) {
  const auto dims_at = [&](size_t index, size_t position, int rank) {
    return wrap_dim(std::get<SymInt>(items_at(call, index).at(position)).value(), rank);
  };
  // A result may be a view of an operand, which the loop's stacks would not show.
  const auto read_only = [](const Item& item) {
    if (const auto* tensor = std::get_if<Tensor>(&item))
      tensor->real->forbid_writes("an operand or result of vmap; call run_decompositions() first");
    return item;
  };
  Items sequences;
  SymInt length;
  for (const Value x : values_in(call, call.graph(), items_at(call, 1))) {
    const Value rows = move_dim(x, dims_at(3, sequences.size(), x.rank()), 0);
    length = rows.size(0);
    // With no examples, the results' types still come from one.
    sequences.emplace_back(call.scope().fresh_tensor(length == 0 ? pad(rows, 0, 0, 1, 0) : rows));
  }
  Outputs results;
  for (const Output& stack : scan_loop(call, {}, sequences, items_at(call, 2))) {
    const Value rows = slice(std::get<Value>(stack), 0, 0, length);
    results.emplace_back(read_only(
        call.scope().fresh_tensor(move_dim(rows, 0, dims_at(4, results.size(), rows.rank())))));
  }
  for (const Item& operand : items_at(call, 1) + items_at(call, 2)) read_only(operand);
  return results;
}

// Each row is combined with the result for the row before, in place. The function is associative,
// so this order is as good as the tree that PyTorch uses, and it is the least work.
Outputs associative_scan(Call& call) {
  const Items sequences = items_at(call, 1);
  const Values whole = values_in(call, call.graph(), sequences);
  const SymInt length = whole.at(0).size(0);
  for (const Value x : whole) {
    call.require(equal(x.size(0), length), "expected sequences of one length, found {} and {}",
                 {length, x.size(0)});
  }
  const Captures captures(call, items_at(call, 2));
  const auto step = [&](const SymInt& before, Values now, const Values& /*read*/) {
    rushlight::Graph& region = now[0].graph();
    const auto rows_at = [&](const SymInt& position) {
      Values rows;
      for (const Value x : now) rows.push_back(select(x, 0, position));
      return items_like(call, sequences, rows);
    };
    const Items arguments = rows_at(before) + rows_at(before + 1) + captures.inside(region);
    const Values rows =
        values_in(call, region, inline_graph(call, graph_at(call, 0), region, arguments));
    for (size_t i = 0; i < now.size(); ++i)
      now[i] = update_slice(now[i], unsqueeze(rows.at(i), 0), 0, before + 1);
    return now;
  };
  return repeat(call, length - 1, whole, captures.operands(), step);
}

// Inlines a wrapper's graph, which is followed by the graph's operands.
Outputs unwrap(const Call& call, size_t graph_index) {
  Items arguments;
  for (size_t i = graph_index + 1; i < call.node().inputs.size(); ++i) {
    arguments.push_back(call.scope().item_of(positional(call, i)));
  }
  return inline_graph(call, graph_at(call, graph_index), call.graph(), arguments);
}

// Its arguments are the kind of device, the dtype, whether it is on, and whether casts are cached.
Outputs autocast(Call& call) {
  std::set<std::string>& devices = call.scope().translation().autocast_devices;
  const std::set<std::string> outside = devices;
  const auto& device = std::get<std::string>(positional(call, 0).value);
  if (std::get<bool>(positional(call, 2).value)) {
    devices.insert(device);
  } else {
    devices.erase(device);
  }
  Outputs results = unwrap(call, 4);
  devices = outside;
  return results;
}

}  // namespace

OpRows control_flow_ops() {
  return {
      {"higher_order::cond(...)", cond},
      {"higher_order::while_loop(...)", while_loop},
      {"higher_order::map_impl(...)",
       [](Call& c) { return scan_loop(c, {}, items_at(c, 1), items_at(c, 2)); }},
      {"higher_order::scan(...)",
       [](Call& c) { return scan_loop(c, items_at(c, 1), items_at(c, 2), items_at(c, 3)); }},
      {"higher_order::associative_scan(...)", associative_scan},
      {"torch::vmap(...)", vmap},
      {"higher_order::wrap_with_set_grad_enabled(...)", [](Call& c) { return unwrap(c, 1); },
       OnComplex::kEither},
      {"higher_order::wrap_with_autocast(...)", autocast, OnComplex::kEither},
  };
}

}  // namespace rushlight::aten
