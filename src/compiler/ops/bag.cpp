#include "compiler/ops/bag.h"

#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/ordering.h"

namespace rushlight {
namespace {

Type infer_bag(const NodeOp::Bag& op, Inference& rules) {
  rules.expect(op.table.rank() == 2 && is_float(op.table.dtype()), "a matrix of floats");
  for (const Value integers : {op.positions, op.bounds})
    rules.expect(integers.rank() == 1 && integers.dtype() == DType::kI64, "int64 vectors");
  rules.expect(op.combiner <= Combiner::kMean || op.combiner == Combiner::kMax,
               "a sum, a mean or a maximum");
  const DType dtype = compute_dtype(op.table.dtype());
  if (op.weights != nullptr) {
    rules.expect(op.weights->dtype() == dtype, "weights of the result's dtype");
    rules.require_shape(*op.weights, op.positions.shape(), "the weights");
  }
  rules.require(less(0, op.bounds.size(0)), "expected at least one bound");
  return {dtype, {op.bounds.size(0) - 1, op.table.size(1)}};
}

// Rows that are in no bag go to a slot at either end, which is dropped.
Value bag_by_scatter(const Node& node) {
  const NodeOp::Bag op{node};
  Graph& graph = op.table.graph();
  const SymInt& count = op.positions.size(0);
  const SymInt bags = op.bounds.size(0) - 1;
  Value slots = search(op.bounds, iota(graph, count), true);
  if (op.padding != -1) slots = where(eq(op.positions, op.padding), 0, slots);
  Value rows = widened(take(op.table, 0, op.positions));
  if (op.weights != nullptr) rows = rows * unsqueeze(*op.weights, 1);

  const auto collected = [&](Value terms, Combiner combiner, double start) {
    const Value blank = full(graph, rows.dtype(), {bags + 2, terms.size(1)}, start);
    return slice(put(blank, 0, slots, terms, combiner), 0, 1, bags);
  };
  if (op.combiner == Combiner::kSum) return collected(rows, Combiner::kSum, 0);
  const Value sizes = collected(full(graph, rows.dtype(), {count, 1}, 1), Combiner::kSum, 0);
  if (op.combiner == Combiner::kMean) return collected(rows, Combiner::kSum, 0) / maximum(sizes, 1);
  return where(lt(0, sizes), collected(rows, Combiner::kMax, -HUGE_VAL), 0);
}

}  // namespace

const OpDef kBag = kernel_op<NodeOp::Bag, infer_bag>("bag", bag_by_scatter);

Value bag(Value table, Value positions, Value bounds, Value weights, Combiner combiner,
          const SymInt& padding) {
  Values inputs = {table, positions, bounds};
  if (weights) inputs.push_back(weights);
  return decomposed_unless_float32(table.graph().add(kBag, inputs, {combiner, padding}));
}

}  // namespace rushlight
