#include "compiler/ops/matrix.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "support/error.h"

namespace rushlight {
namespace {

std::vector<Type> infer_matmul(const Node& node, Inference& rules) {
  rules.expect_inputs(2, 2);
  rules.expect_same_dtype(2);
  const Value a = node.inputs[0];
  const Value b = node.inputs[1];
  rules.expect(a.rank() >= 2 && b.rank() == a.rank(), "matrices of one rank");
  rules.require_shape(b, joined(part_of(a.shape(), 0, a.rank() - 2), {a.size(-1), b.size(-1)}),
                      "the second operand");
  return {{a.dtype(), with_size(a.shape(), a.rank() - 1, b.size(-1))}};
}

std::vector<Type> infer_linear(const Node& node, Inference& rules) {
  return {infer_unquantized(node, rules, linear_shape(node, rules))};
}

Value decompose_linear(const Node& node) {
  return apply_epilogue(node,
                        matmul(node.inputs[0], transpose(node.inputs[1], 0, 1)) + node.inputs[2]);
}

}  // namespace

const OpDef kMatmul = {.name = "matmul", .infer = infer_matmul};

const OpDef kLinear = {
    .name = "linear",
    .attributes = {{"expression", AttributeKind::kExpression}, {"sizes", AttributeKind::kIntegers}},
    .infer = infer_linear,
    .decompose = decompose_linear,
    .own_inputs = 3,
};

Shape linear_shape(const Node& node, Inference& rules) {
  rules.expect_inputs(node.op->own_inputs, SIZE_MAX);
  const Value x = node.inputs[0];
  const Value weight = node.inputs[1];
  rules.expect(x.rank() >= 1 && weight.rank() == 2, "x [..., K] and a weight [N, K]");
  rules.require_equal(x.size(-1), weight.size(1), "the number of input features");
  return with_size(x.shape(), x.rank() - 1, weight.size(0));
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
