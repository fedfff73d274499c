#include <algorithm>
#include <map>

#include "compiler/backends/npu/legalize.h"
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
  constexpr int64_t kMaxGroups = 64;
  const Values& in = node.inputs;
  const int64_t groups = node.integer("groups");
  if (groups == 1 || groups > kMaxGroups || in[kWeight].size(1) == 1) return {};
  const auto part = [&](Value x, int dim, int64_t group) {
    const SymInt size = floor_div(x.size(dim), groups);
    return slice(x, dim, size * group, size);
  };
  Values results;
  for (int64_t group = 0; group < groups; ++group) {
    const Values own = {part(in[0], 1, group), part(in[kWeight], 0, group),
                        part(in[kBias], 0, group)};
    results.push_back(conv(own[0], own[1], own[2], window_params(node), 1));
  }
  return concat(results, 1);
}

// NPUs support a mean only over an image's height and width, so others are reshaped to that.
Value as_spatial_mean(const Node& node) {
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
    return node.is(kReduce) ? as_spatial_mean(node) : in_npu_arithmetic(node);
  });
}

class StorageRule {
 public:
  StorageRule(const Target& target, const Layers& layers, const QuantizerConfig& settings)
      : target_(target), settings_(settings) {
    for (const Layer& layer : layers) {
      if (needs_calibration(layer)) layers_.insert(layer.node);
    }
  }

  Int8Activations run(const Graph& graph) && {
    const auto refuses = [&](const network::FusedOp& fused) {
      return why_unsupported(target_, fused);
    };
    for (const network::FusedOp& fused : network::match_fused_ops(graph, refuses).accepted) {
      if (fused.result.dtype() == DType::kF32) add(fused);
    }
    return std::move(storage_);
  }

 private:
  void add(const network::FusedOp& fused) {
    const network::Op& op = fused.op;
    // Data movement and max pooling are in int8 exactly when their neighbours are.
    if (!network::is_data_movement(op.kind) && op.kind != network::Kind::kMaxPool) {
      const bool is_layer = network::has_weight(op.kind);
      if (is_layer
              ? !layers_.contains(fused.node)
              : override_for(settings_, *fused.node).value_or(settings_.scheme) != Scheme::kInt8)
        return;
      storage_.results.push_back(fused.result);
      if (!is_layer) storage_.readers.insert(fused.node);
    }
    if (const std::optional<Affine> qparams = tflite::fixed_qparams(op)) {
      storage_.fixed.emplace_back(fused.result, *qparams);
      fixed_[fused.result.id()] = qparams;
    }
    if (shares_qparams(target_, op)) share(fused);
  }

  // Fixed parameters would clip the other operands, so they are shared only if all have them.
  void share(const network::FusedOp& fused) {
    const auto qparams_of = [&](const network::Input& x) {
      return x.value ? fixed_[x.value.id()] : std::nullopt;
    };
    const std::optional<Affine> first = qparams_of(fused.inputs[0]);
    const bool are_alike =
        std::ranges::all_of(fused.inputs, [&](auto& x) { return qparams_of(x) == first; });
    if (are_alike) {
      fixed_[fused.result.id()] = first;
    } else {
      storage_.results.push_back(fused.result);
    }
    for (const network::Input& x : fused.inputs) {
      if (x.value && (are_alike || !qparams_of(x)))
        storage_.shared.emplace_back(x.value, fused.result);
    }
  }

  const Target& target_;
  const QuantizerConfig& settings_;
  std::unordered_set<const Node*> layers_;
  std::map<int, std::optional<Affine>> fixed_;
  Int8Activations storage_;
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

void adapt_to_target(const Target& target, QuantizerConfig& settings) {
  settings.storage = [&target](const Graph& graph, const Layers& layers, const QuantizerConfig& own,
                               const Ranges*) {
    return StorageRule(target, layers, own).run(graph);
  };
  settings.per_channel_linears = false;
  settings.smallest_activation_scale = 0x1p-12F;
}

}  // namespace rushlight::npu
