// Merges views, and turns a product with a constant matrix into a linear layer.
#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/views.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// The matrix, if `x` is one constant matrix however often it is broadcast.
Value constant_matrix(Value x) {
  if (const Node* expanded = x.made_by(kExpand)) x = expanded->inputs[0];
  const ConstantPtr whole = constant_of(x);
  if (whole == nullptr && !(is_dequantized_constant(x) && is_static(x.shape()))) return {};
  const std::vector<int64_t> compact =
      whole != nullptr ? without_broadcast(whole)->shape() : values_of(x.shape());
  if (std::any_of(compact.begin(), compact.end() - 2, [](int64_t size) { return size != 1; }))
    return {};
  while (x.rank() > 2) x = select(x, 0, 0);
  return x;
}

Value product_as_linear(const Node& node) {
  const Value b = node.inputs[1];
  const Value matrix = constant_matrix(b);
  // An outer product, as of positions and frequencies, sums nothing and so can fuse.
  if (!matrix) return b.size(-2) == 1 && is_float(b.dtype()) ? node.inputs[0] * b : Value();
  return linear(node.inputs[0], transpose(expand(matrix, {b.size(-2), b.size(-1)}), 0, 1), {});
}

// A linear layer does not care how its rows are grouped, so it can give the final shape itself.
Value reshape_before_linear(const Site& site) {
  const Value x = site.node.inputs[0];
  const auto& shape = site.node.get<Shape>("shape");
  const Node* layer = x.made_by(kLinear);
  if (layer == nullptr || !site.is_used_once(x) ||
      layer->inputs.size() > kLinear.inputs_before_epilogue || shape.empty() ||
      shape.back() != x.size(-1) || x.size(-1) == 0) {
    return {};
  }
  Node moved = *layer;
  moved.inputs[0] = reshape(layer->inputs[0], with_size(shape, static_cast<int>(shape.size()) - 1,
                                                        layer->inputs[0].size(-1)));
  return site.graph.add(std::move(moved)).front();
}

Value simplified(const Site& site) {
  const Node& node = site.node;
  if (node.is(kMatmul) && node.inputs[0].dtype() != DType::kI8) return product_as_linear(node);
  if (node.is(kPermute)) return permute(node.inputs[0], node.dims("order"));
  if (node.is(kExpand)) return expand(node.inputs[0], node.get<Shape>("shape"));
  if (node.is(kSlice)) {
    return slice(node.inputs[0], node.dim(), node.get<SymInt>("start"), node.get<SymInt>("length"),
                 node.get<SymInt>("step"));
  }
  if (!node.is(kReshape)) return {};
  const Value moved = reshape_before_linear(site);
  return moved ? moved : reshape(node.inputs[0], node.get<Shape>("shape"));
}

}  // namespace

GraphPtr simplify(const Graph& graph) { return rewrite(graph, simplified); }

}  // namespace rushlight
