// Finds the matrix products that a model has written in some other way.
#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// A product of rows [R, 1, K] and matrices [R, K, N], each of which is taken from a constant stack.
Value with_chosen_matrices(Value rows, Value matrices) {
  if (rows.rank() != 3 || rows.size(1) != 1 || rows.dtype() != DType::kF32) return {};
  Dims order = {0, 2, 1};
  for (; matrices.made_by(kPermute) != nullptr; matrices = matrices.node()->inputs[0])
    order = permuted(matrices.node()->dims("order"), order);
  const Node* taken = matrices.made_by(kTake);
  if (taken == nullptr || taken->dim() != 0 || order[0] != 0) return {};
  const NodeOp::Take op{*taken};
  if (constant_of(op.x) == nullptr || product(op.x.shape()) == 0) return {};
  // One that is out of bounds stays as it is, for the layer to report.
  const SymInt& count = op.x.size(0);
  const Value experts = op.wraps ? where(lt(op.positions, 0) & ~lt(op.positions, -count),
                                         op.positions + count, op.positions)
                                 : op.positions;
  return unsqueeze(grouped_linear(squeeze(rows, 1), permute(op.x, order), experts), 1);
}

Value as_grouped_linear(const Node& product) {
  const Value a = product.inputs[0];
  const Value b = product.inputs[1];
  if (a.rank() != 3) return {};
  if (const Value rows = with_chosen_matrices(a, b)) return rows;
  if (b.size(2) != 1 || (a.made_by(kTake) == nullptr && a.made_by(kPermute) == nullptr)) return {};
  const Value rows = with_chosen_matrices(transpose(b, 1, 2), transpose(a, 1, 2));
  return rows ? transpose(rows, 1, 2) : Value();
}

// (a * b).sum(dims), where each factor is broadcast along some of the other's dimensions.
Value as_matmul(const Site& site) {
  // Below this, packing the operands costs more than the elementwise form does.
  constexpr int64_t kMinSide = 8;
  const Node& sum = site.node;
  const std::vector<Leaf> factors = operands_of(sum.inputs[0], ScalarOp::kMul);
  if (sum.get<Combiner>("combiner") != Combiner::kSum || factors.empty() || !factors[0].tensor ||
      !factors[1].tensor || sum.inputs[0].dtype() != DType::kF32 ||
      !site.is_used_once(sum.inputs[0])) {
    return {};
  }
  const Shape& shape = sum.inputs[0].shape();
  const Value a = unbroadcast(factors[0].tensor);
  const Value b = unbroadcast(factors[1].tensor);
  const Dims summed = sum.dims("dims");
  Dims batch, rows, columns, depth;
  for (int dim = 0; dim < std::ssize(shape); ++dim) {
    const bool in_a = a.size(dim) == shape[dim];
    const bool in_b = b.size(dim) == shape[dim];
    const bool is_summed = std::ranges::count(summed, dim) > 0;
    if (is_summed ? !(in_a && in_b) : !(in_a || in_b)) return {};
    (is_summed ? depth : in_a && in_b ? batch : in_a ? rows : columns).push_back(dim);
  }
  const auto count = [&](const Dims& dims) { return product(permuted(shape, dims)); };
  if (std::min({count(rows).example(), count(columns).example(), count(depth).example()}) <
      kMinSide)
    return {};
  const auto all_of = [](std::initializer_list<Dims> parts) {
    Dims dims;
    for (const Dims& part : parts) dims.insert(dims.end(), part.begin(), part.end());
    return dims;
  };
  const auto matrices = [&](Value x, const Dims& down, const Dims& across, const Dims& absent) {
    return reshape(permute(x, all_of({batch, down, across, absent})),
                   joined(permuted(shape, batch), {count(down), count(across)}));
  };
  const Value result = matmul(matrices(a, rows, depth, columns), matrices(b, depth, columns, rows));
  const Dims order = all_of({batch, rows, columns, depth});
  return permute(reshape(result, permuted(site.original.outputs[0].shape(), order)),
                 inverse(order));
}

}  // namespace

GraphPtr match_products(const Graph& graph) {
  return rewrite(graph, [](const Site& site) -> Value {
    if (site.node.is(kMatmul)) return as_grouped_linear(site.node);
    return site.node.is(kReduce) ? as_matmul(site) : Value();
  });
}

}  // namespace rushlight
