#include "compiler/ops/matrix.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "support/error.h"

namespace rushlight {
namespace {

Type infer_matmul(const NodeOp::Matmul& op, Inference& rules) {
  rules.expect_same_dtype(2);
  rules.expect(op.a.rank() >= 2 && op.b.rank() == op.a.rank(), "matrices of one rank");
  rules.require_shape(
      op.b, joined(part_of(op.a.shape(), 0, op.a.rank() - 2), {op.a.size(-1), op.b.size(-1)}),
      "the second operand");
  return {op.a.dtype(), with_size(op.a.shape(), op.a.rank() - 1, op.b.size(-1))};
}

Value decompose_linear(const Node& node) {
  const NodeOp::Linear op{node};
  return apply_epilogue(node, matmul(op.x, transpose(op.weight, 0, 1)) + op.bias);
}

}  // namespace

const OpDef kMatmul = kernel_op<NodeOp::Matmul, infer_matmul>("matmul");
const OpDef kLinear = kernel_op<NodeOp::Linear, infer_linear>("linear", decompose_linear);

Type infer_linear(const NodeOp::Layer& op, Inference& rules) {
  rules.expect(op.x.rank() >= 1 && op.weight.rank() == 2, "x [..., K] and a weight [N, K]");
  rules.require_equal(op.x.size(-1), op.weight.size(1), "the number of input features");
  return infer_layer(op, with_size(op.x.shape(), op.x.rank() - 1, op.weight.size(0)), rules);
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail("matmul: expected at least one dimension, found {} and {}", to_string(a.type()),
         to_string(b.type()));
  }
  if (b.rank() == 1) {
    const Value column = matmul(a, unsqueeze(b, 1));
    return squeeze(column, column.rank() - 1);
  }
  if (a.rank() == 1) {
    const Value row = matmul(unsqueeze(a, 0), b);
    return squeeze(row, row.rank() - 2);
  }
  const Shape batch =
      broadcast_shapes(part_of(a.shape(), 0, a.rank() - 2), part_of(b.shape(), 0, b.rank() - 2));
  const auto batched = [&](Value x) {
    return expand(widened(x), joined(batch, {x.size(-2), x.size(-1)}));
  };
  return cast(a.graph().add(kMatmul, {batched(a), batched(b)}), a.dtype());
}

Value linear(Value x, Value weight, Value bias) {
  const Values inputs = {widened(x), widened(weight), widened(bias_or_zeros(bias, weight))};
  return cast(x.graph().add(kLinear, inputs, {Expression(), Shape()}), x.dtype());
}

}  // namespace rushlight
