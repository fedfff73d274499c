#include "compiler/ops/indexing.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"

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

}  // namespace

const OpDef kTake = kernel_op<NodeOp::Take, infer_take>("take");
const OpDef kGather = kernel_op<NodeOp::Gather, infer_gather>("gather");
const OpDef kScatter = kernel_op<NodeOp::Scatter, infer_scatter>("scatter");

Value take(Value x, int dim, Value positions, bool wraps) {
  const Value taken = x.graph().add(kTake, {x, flatten(cast(positions, DType::kI64))},
                                    {SymInt(dim), SymInt(wraps)});
  return reshape(taken, joined(joined(part_of(x.shape(), 0, dim), positions.shape()),
                               part_of(x.shape(), dim + 1, x.rank())));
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
