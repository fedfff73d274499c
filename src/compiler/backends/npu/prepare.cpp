#include "compiler/backends/npu/prepare.h"

#include <algorithm>
#include <map>

#include "compiler/interchange/tflite/tflite.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/reductions.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/storage.h"

namespace rushlight::npu {
namespace {

Value conv_for_each_group(const Node& node) {
  constexpr int64_t kMostGroups = 64;
  const Values& in = node.inputs;
  const int64_t groups = node.integer("groups");
  if (groups == 1 || groups > kMostGroups || in[kWeight].size(1) == 1) return {};
  const auto part = [&](Value x, int dim, int64_t group) {
    const SymInt size = floor_div(x.size(dim), groups);
    return slice(x, dim, size * group, size);
  };
  Values results;
  for (int64_t group = 0; group < groups; ++group) {
    const Values own = {part(in[0], 1, group), part(in[kWeight], 0, group),
                        part(in[kBias], 0, group)};
    results.push_back(conv(own[0], own[1], own[2], window_steps(node), 1));
  }
  return concat(results, 1);
}

// NPUs take the mean of an image's pixels, and of nothing else.
Value mean_of_pixels(const Node& node) {
  const Value x = node.inputs[0];
  const Dims dims = node.dims("dims");
  if (node.get<Combiner>("combiner") != Combiner::kMean || (x.rank() == 4 && dims[0] >= 2))
    return {};
  Dims order = row_major(x.rank());
  std::erase_if(order, [&](int dim) { return std::ranges::count(dims, dim) > 0; });
  const SymInt kept = product(permuted(x.shape(), order));
  order.insert(order.end(), dims.begin(), dims.end());
  const Value image = reshape(permute(x, order), {1, kept, 1, product(permuted(x.shape(), dims))});
  Shape shape = x.shape();
  for (const int dim : dims) shape[dim] = 1;
  return reshape(reduce(Combiner::kMean, image, {3}), shape);
}

Value in_npu_arithmetic(const Node& node) {
  using enum ScalarOp;
  if (const std::vector<Leaf> leaves = operands_of(&node, kDiv);
      !leaves.empty() && leaves[0].tensor && is_float(leaves[0].tensor.dtype())) {
    if (leaves[1].literal) return leaves[0].tensor * (1 / *leaves[1].literal);
    const Value divisor = unexpanded(leaves[1].tensor);
    if (constant_of(divisor) != nullptr) return leaves[0].tensor * (1 / divisor);
  }
  if (const std::vector<Leaf> leaves = operands_of(&node, kNeg); !leaves.empty())
    return leaves[0].tensor * -1;
  // A leaky ReLU.
  const std::vector<Leaf> choice = operands_of(&node, kWhere);
  const std::vector<Leaf> test = choice.empty() ? choice : operands_of(choice[0].tensor, kLt);
  if (test.empty() || test[0].literal != 0.0 || test[1].tensor != choice[1].tensor) return {};
  const auto [x, slope] = with_literal(choice[2].tensor, kMul);
  return x == test[1].tensor && slope >= 0 && slope <= 1 ? maximum(x, choice[2].tensor) : Value();
}

GraphPtr use_npu_operators(const Graph& graph) {
  return rewrite(graph, [](Site& site) {
    const Node& node = site.node;
    if (node.is(kConv)) return conv_for_each_group(node);
    return node.is(kReduce) ? mean_of_pixels(node) : in_npu_arithmetic(node);
  });
}

class StorageRule {
 public:
  StorageRule(const Target& target, const Layers& layers, const Settings& settings)
      : target_(target), settings_(settings) {
    for (const Layer& layer : layers) {
      if (needs_calibration(layer)) layers_.insert(layer.node);
    }
  }

  Storage run(const Graph& graph) && {
    const auto refuses = [&](const network::Unit& unit) { return obstacle(target_, unit); };
    for (const network::Unit& unit : network::find_units(graph, refuses).accepted) {
      if (unit.result.dtype() == DType::kF32) add(unit);
    }
    return std::move(storage_);
  }

 private:
  void add(const network::Unit& unit) {
    const network::Op& op = unit.op;
    // What only selects is in int8 if its neighbours are.
    if (!network::only_moves(op.kind) && op.kind != network::Kind::kMaxPool) {
      const bool is_layer = network::has_weight(op.kind);
      if (is_layer
              ? !layers_.contains(unit.node)
              : override_for(settings_, *unit.node).value_or(settings_.scheme) != Scheme::kInt8)
        return;
      storage_.results.push_back(unit.result);
      if (!is_layer) storage_.readers.insert(unit.node);
    }
    if (const std::optional<Affine> steps = tflite::fixed_steps(op)) {
      storage_.fixed.emplace_back(unit.result, *steps);
      fixed_[unit.result.id()] = steps;
    }
    if (shares_steps(target_, op)) share(unit);
  }

  // Fixed steps would clip the other operands, so they are shared only if all have them.
  void share(const network::Unit& unit) {
    const auto steps_of = [&](const network::Source& x) {
      return x.value ? fixed_[x.value.id()] : std::nullopt;
    };
    const std::optional<Affine> first = steps_of(unit.inputs[0]);
    const bool are_alike =
        std::ranges::all_of(unit.inputs, [&](auto& x) { return steps_of(x) == first; });
    if (are_alike) {
      fixed_[unit.result.id()] = first;
    } else {
      storage_.results.push_back(unit.result);
    }
    for (const network::Source& x : unit.inputs) {
      if (x.value && (are_alike || !steps_of(x)))
        storage_.shared.emplace_back(x.value, unit.result);
    }
  }

  const Target& target_;
  const Settings& settings_;
  std::unordered_set<const Node*> layers_;
  std::map<int, std::optional<Affine>> fixed_;
  Storage storage_;
};

}  // namespace

GraphPtr prepare(GraphPtr graph, const PassOptions& options) {
  Pipeline pipeline(unfold_convolutions(std::move(graph), options.verifies), options);
  pipeline.run({RUSHLIGHT_PASS(unroll_recurrences), RUSHLIGHT_PASS(fold_constants),
                RUSHLIGHT_PASS(split_maps), RUSHLIGHT_PASS(spell_out_functions),
                RUSHLIGHT_PASS(use_npu_operators), RUSHLIGHT_PASS(fold_constants),
                RUSHLIGHT_PASS(simplify), RUSHLIGHT_PASS(split_maps),
                RUSHLIGHT_PASS(merge_common_nodes)});
  return pipeline.graph();
}

void adapt_to_target(const Target& target, Settings& settings) {
  settings.storage = [&target](const Graph& graph, const Layers& layers, const Settings& own,
                               const Ranges*) {
    return StorageRule(target, layers, own).run(graph);
  };
  settings.per_channel_linears = false;
  settings.smallest_activation_scale = 0x1p-12F;
}

}  // namespace rushlight::npu
