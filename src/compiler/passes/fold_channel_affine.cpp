#include <algorithm>
#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/channel_values.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

constexpr float kLargestFolded = 0x1p16F;

std::optional<ChannelValues> leaf_values(const Node& map, const Term& leaf, int dim) {
  if (leaf.op == ScalarOp::kInput) return channel_values(map.inputs[leaf.immediate.integer()], dim);
  if (leaf.op != ScalarOp::kConstant) return std::nullopt;
  return ChannelValues(map.inputs[0].size(dim).value(), static_cast<float>(leaf.immediate.real()));
}

// The dimension of its result that a layer's weight and bias run along, if it has them.
std::optional<int> channel_dim(const Node& layer) {
  const int last = layer.outputs[0].rank() - 1;
  if (layer.is(kLayerNorm) || layer.is(kRmsNorm)) return last;
  const bool is_conv = layer.is(kConv) || layer.is(kTransposedConv);
  const bool is_bare =
      (is_conv || layer.is(kLinear)) && layer.get<Expression>("expression").empty();
  if (!is_bare) return std::nullopt;
  return is_conv ? 1 : last;
}

// Null unless `vector` is a constant.
Value combined(Value vector, const ChannelValues& values, const auto& operation) {
  std::optional<ChannelValues> result = channel_values(vector, 0);
  if (!result) return {};
  std::ranges::transform(*result, values, result->begin(), operation);
  return constant(vector.graph(), vector_constant<float>(DType::kF32, *result));
}

Value scaled_weight(const Site& site, Value weight, const ChannelValues& factors) {
  if (weight.rank() == 1) return combined(weight, factors, std::multiplies());
  constexpr int kMaxScalings = 16;
  const ConstantPtr known = constant_of(weight);
  // A shared weight would have to be stored twice.
  if (known == nullptr || !site.is_used_once(weight) || known->depth() > kMaxScalings) return {};
  return constant(site.graph, scale_rows(known, factors));
}

// Folds `layer op other`.
Value fold_into(const Site& site, ScalarOp op, const Term& layer_leaf, const Term& other) {
  if (layer_leaf.op != ScalarOp::kInput) return {};
  const Value result = site.node.inputs[layer_leaf.immediate.integer()];
  if (result.node() == nullptr || !site.is_used_once(result)) return {};
  const std::optional<int> dim = channel_dim(*result.node());
  if (!dim || !result.size(*dim).is_constant()) return {};
  std::optional<ChannelValues> values = leaf_values(site.node, other, *dim);
  if (!values) return {};
  for (float& value : *values) {
    // Zero times infinity would give NaN where the model has none, and a model adds a huge constant
    // in order to round.
    if (!(std::abs(value) < kLargestFolded)) return {};
    if (op == ScalarOp::kSub) value = -value;
  }

  Node folded = *result.node();
  const bool has_bias = !folded.is(kRmsNorm);
  if (op == ScalarOp::kAdd || op == ScalarOp::kSub) {
    if (!has_bias) return {};
    folded.inputs[2] = combined(folded.inputs[2], *values, std::plus());
  } else {
    folded.inputs[1] = scaled_weight(site, folded.inputs[1], *values);
    if (has_bias) folded.inputs[2] = combined(folded.inputs[2], *values, std::multiplies());
  }
  if (std::ranges::count(folded.inputs, Value()) > 0) return {};
  return site.graph.add(std::move(folded)).front();
}

Value fold_into_layer(const Site& site) {
  if (!site.node.is(kMap)) return {};
  const auto& terms = site.node.get<Expression>("expression");
  const Term& root = terms.back();
  const bool commutes = root.op == ScalarOp::kAdd || root.op == ScalarOp::kMul;
  // A division stays: a mean of integers is exact, and a product with the reciprocal is not.
  if (root.dtype != DType::kF32 || !(commutes || root.op == ScalarOp::kSub)) return {};
  const Term& left = terms[root.operands[0]];
  const Term& right = terms[root.operands[1]];
  const Value folded = fold_into(site, root.op, left, right);
  return folded || !commutes ? folded : fold_into(site, root.op, right, left);
}

}  // namespace

GraphPtr fold_channel_affine(const Graph& graph) { return rewrite(graph, fold_into_layer); }

}  // namespace rushlight
