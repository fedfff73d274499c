#include "compiler/ops/indexing.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/reductions.h"

namespace rushlight {
namespace {

Type infer_take(const NodeOp::Take& op, Inference& rules) {
  rules.expect(op.positions.dtype() == DType::kI64 && op.positions.rank() == 1, "an int64 vector");
  return {op.x.dtype(), with_size(op.x.shape(), rules.checked_dim(), op.positions.size(0))};
}

// Along the other dimensions, an element's own index is its position.
void require_positions_fit(Value x, Value positions, Inference& rules) {
  const int indexed = rules.checked_dim();
  rules.expect(positions.dtype() == DType::kI64 && positions.rank() == x.rank(),
               "int64 positions of the same rank");
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim == indexed) continue;
    rules.require(less_equal(positions.size(dim), x.size(dim)),
                  "expected an index of size at most {}, found {}",
                  {x.size(dim), positions.size(dim)});
  }
}

Type infer_gather(const NodeOp::Gather& op, Inference& rules) {
  require_positions_fit(op.x, op.positions, rules);
  return {op.x.dtype(), op.positions.shape()};
}

Type infer_scatter(const NodeOp::Scatter& op, Inference& rules) {
  require_positions_fit(op.out, op.positions, rules);
  rules.expect(op.updates.dtype() == op.out.dtype(), "updates of the same dtype");
  rules.expect(op.combiner != Combiner::kMean, "a combiner other than mean");
  rules.require_shape(op.updates, op.positions.shape(), "the updates");
  return op.out.type();
}

Type infer_nonzero(const NodeOp::Nonzero& op, Inference& rules) {
  rules.expect(op.x.dtype() == DType::kBool && !op.shape.empty(), "bools, and a shape");
  rules.require_shape(op.x, {product(Shape(op.shape.begin(), op.shape.end()))}, "the bools");
  return {DType::kI64, {op.count, std::ssize(op.shape)}};
}

Value nonzero_by_scatter(const Node& node) {
  const NodeOp::Nonzero op{node};
  Graph& graph = op.x.graph();
  // The n-th true element goes to slot n. The others all go to slot 0, which is dropped.
  const Value slots = where(op.x, scan(Combiner::kSum, cast(op.x, DType::kI64), 0), 0);
  const Value blank = full(graph, DType::kI64, {op.count + 1}, 0);
  Value rest =
      unsqueeze(slice(scatter(blank, 0, slots, iota(graph, op.x.size(0))), 0, 1, op.count), 1);
  Values columns(op.shape.size());
  for (size_t dim = op.shape.size() - 1; dim > 0; --dim) {
    const SymInt size = max(op.shape[dim], 1);
    columns[dim] = apply(ScalarOp::kFmod, {rest, size});
    rest = rest / size;
  }
  columns[0] = rest;
  return concat(columns, 1);
}

}  // namespace

const OpDef kNonzero = kernel_op<NodeOp::Nonzero, infer_nonzero>("nonzero", nonzero_by_scatter);
const OpDef kTake = kernel_op<NodeOp::Take, infer_take>("take");
const OpDef kGather = kernel_op<NodeOp::Gather, infer_gather>("gather");
const OpDef kScatter = kernel_op<NodeOp::Scatter, infer_scatter>("scatter");

Value take(Value x, int dim, Value positions, bool wraps) {
  const Value taken = x.graph().add(kTake, {x, flatten(cast(positions, DType::kI64))},
                                    {SymInt(dim), SymInt(wraps)});
  return reshape(taken, joined(joined(part_of(x.shape(), 0, dim), positions.shape()),
                               part_of(x.shape(), dim + 1, x.rank())));
}

Value nonzero(Value mask, const SymInt& count) {
  return mask.graph().add(kNonzero, {flatten(mask)}, {count, mask.shape()});
}

Value gather(Value x, int dim, Value positions) {
  return x.graph().add(kGather, {x, cast(positions, DType::kI64)}, {SymInt(dim)});
}

Value scatter(Value base, int dim, Value positions, Value updates, Combiner combiner, bool wraps) {
  const auto operand = [&](Value x) { return combiner == Combiner::kReplace ? x : widened(x); };
  const Values inputs = {operand(base), cast(positions, DType::kI64), operand(updates)};
  return cast(base.graph().add(kScatter, inputs, {SymInt(dim), combiner, SymInt(wraps)}),
              base.dtype());
}

Value put(Value base, int dim, Value positions, Value updates, Combiner combiner, bool wraps) {
  const Shape shape = with_size(base.shape(), dim, product(positions.shape()));
  const Value spread = expand(along(cast(positions, DType::kI64), dim, base.rank()), shape);
  return scatter(base, dim, spread, reshape(updates, shape), combiner, wraps);
}

}  // namespace rushlight
