#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

using Channels = std::vector<float>;

constexpr size_t kMaxViewsToConstant = 8;

// The value for each channel, if `x` is a view of a constant that varies along `dim` alone.
std::optional<Channels> channel_values(Value x, int dim) {
  std::vector<const Node*> views;
  for (; x.node() != nullptr && x.node()->op->view && views.size() < kMaxViewsToConstant;
       x = views.back()->inputs[0]) {
    views.push_back(x.node());
  }
  const ConstantPtr source = constant_of(x);
  if (source == nullptr || source->stored() == nullptr) return std::nullopt;
  const TensorView& elements = source->stored()->view;
  std::optional<Strided> layout = layout_of(elements);
  for (const Node* view : std::views::reverse(views)) {
    layout = view->op->view(*view, *layout);
    if (!layout) return std::nullopt;
  }
  for (const int other : row_major(layout->rank())) {
    const bool is_fixed = layout->sizes[other] == 1 || layout->is_broadcast(other);
    if (layout->sizes[other] == 0 || (other != dim && !is_fixed)) return std::nullopt;
  }
  if (!is_static({layout->offset, layout->strides[dim], layout->sizes[dim]})) return std::nullopt;
  Channels values(layout->sizes[dim].value());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = elements.as<float>()[layout->offset.value() + i * layout->strides[dim].value()];
  }
  return values;
}

std::optional<Channels> channel_values(const Node& map, const Term& leaf, int dim) {
  if (leaf.op == ScalarOp::kInput) return channel_values(map.inputs[leaf.immediate.integer()], dim);
  if (leaf.op != ScalarOp::kConstant) return std::nullopt;
  return Channels(map.inputs[0].size(dim).value(), static_cast<float>(leaf.immediate.real()));
}

Value vector_constant(Graph& graph, const Channels& values) {
  SharedTensor tensor = allocate_tensor(DType::kF32, std::array{std::ssize(values)});
  std::ranges::copy(values, tensor.view.as<float>());
  return constant(graph, stored_constant(std::move(tensor)));
}

// Folds `layer op other`.
Value fold_into(const Site& site, ScalarOp op, const Term& layer_leaf, const Term& other) {
  if (layer_leaf.op != ScalarOp::kInput) return {};
  const Value result = site.node.inputs[layer_leaf.immediate.integer()];
  const Node* layer = result.made_by(kConv) ? result.node() : result.made_by(kLinear);
  if (layer == nullptr || !site.is_used_once(result) ||
      !layer->get<Expression>("expression").empty())
    return {};
  const int dim = layer->is(kConv) ? 1 : result.rank() - 1;
  std::optional<Channels> bias = channel_values(layer->inputs[2], 0);
  if (!bias || !result.size(dim).is_constant()) return {};
  std::optional<Channels> values = channel_values(site.node, other, dim);
  if (!values) return {};

  for (float& value : *values) {
    value = op == ScalarOp::kSub ? -value : op == ScalarOp::kDiv ? 1 / value : value;
    // Zero times an infinite factor would be NaN where the model has none.
    if (!std::isfinite(value)) return {};
  }
  Node folded = *layer;
  if (op == ScalarOp::kAdd || op == ScalarOp::kSub) {
    std::ranges::transform(*bias, *values, bias->begin(), std::plus());
  } else {
    // A shared weight would have to be stored twice.
    const ConstantPtr weight = constant_of(layer->inputs[1]);
    constexpr int kMaxScalings = 16;
    if (weight == nullptr || !site.is_used_once(layer->inputs[1]) || weight->depth() > kMaxScalings)
      return {};
    std::ranges::transform(*bias, *values, bias->begin(), std::multiplies());
    folded.inputs[1] = constant(site.graph, scale_rows(weight, std::move(*values)));
  }
  folded.inputs[2] = vector_constant(site.graph, *bias);
  return site.graph.add(std::move(folded)).front();
}

Value fold(const Site& site) {
  if (!site.node.is(kMap)) return {};
  const auto& terms = site.node.get<Expression>("expression");
  const Term& root = terms.back();
  const bool commutes = root.op == ScalarOp::kAdd || root.op == ScalarOp::kMul;
  if (root.dtype != DType::kF32 ||
      !(commutes || root.op == ScalarOp::kSub || root.op == ScalarOp::kDiv))
    return {};
  const Term& left = terms[root.operands[0]];
  const Term& right = terms[root.operands[1]];
  const Value folded = fold_into(site, root.op, left, right);
  return folded || !commutes ? folded : fold_into(site, root.op, right, left);
}

}  // namespace

GraphPtr fold_channel_affine(const Graph& graph) { return rewrite(graph, fold); }

}  // namespace rushlight
