#include "compiler/ops/matrix.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "format/panels.h"
#include "format/quantization.h"
#include "support/error.h"

namespace rushlight {
namespace {

Type infer_matmul(const NodeOp::Matmul& op, Inference& rules) {
  rules.expect_same_dtype(2);
  rules.expect(op.a.rank() >= 2 && op.b.rank() == op.a.rank(), "matrices of one rank");
  rules.require_shape(
      op.b, joined(part_of(op.a.shape(), 0, op.a.rank() - 2), {op.a.size(-1), op.b.size(-1)}),
      "the second operand");
  return {op.a.dtype() == DType::kI8 ? DType::kI32 : op.a.dtype(),
          with_size(op.a.shape(), op.a.rank() - 1, op.b.size(-1))};
}

// Only a product of bytes has a definition, which is in floats.
Value decompose_matmul(const Node& node) {
  const NodeOp::Matmul op{node};
  if (op.a.dtype() != DType::kI8) return {};
  return byte_matmul_in_floats(op.a, op.b, [](Value x) { return cast(x, DType::kF32); });
}

Value decompose_linear(const Node& node) {
  const NodeOp::Linear op{node};
  return apply_epilogue(node, matmul(op.x, transpose(op.weight, 0, 1)) + op.bias);
}

Value decompose_grouped_linear(const Node& node) {
  const NodeOp::GroupedLinear op{node};
  const Value stack = reshape(op.weight, joined(op.bias.shape(), {op.weight.size(1)}));
  const Value sums = squeeze(matmul(widened(take(stack, 0, op.experts)), unsqueeze(op.x, 2)), 2);
  return apply_epilogue(node, sums + take(op.bias, 0, op.experts));
}

}  // namespace

const OpDef kGroupedLinear =
    kernel_op<NodeOp::GroupedLinear, infer_linear>("grouped_linear", decompose_grouped_linear);
const OpDef kMatmul = kernel_op<NodeOp::Matmul, infer_matmul>("matmul", decompose_matmul);
const OpDef kLinear = kernel_op<NodeOp::Linear, infer_linear>("linear", decompose_linear);

Type infer_linear(const NodeOp::Layer& op, Inference& rules) {
  rules.expect(op.x.rank() >= 1 && op.weight.rank() == 2, "x [..., K] and a weight [N, K]");
  rules.require_equal(op.x.size(-1), op.weight.size(1), "the number of input features");
  if (!op.is_grouped)
    return infer_layer(op, with_size(op.x.shape(), op.x.rank() - 1, op.weight.size(0)), rules);
  rules.expect(op.x.rank() == 2 && op.bias.rank() == 2 && op.experts.dtype() == DType::kI64 &&
                   floor_mod(op.bias.size(1), kPanelWidth) == 0,
               "x [R, K], a bias [E, N] of whole panels, and int64 experts");
  rules.require_shape(op.experts, {op.x.size(0)}, "the experts");
  return infer_layer(op, {op.x.size(0), op.bias.size(1)}, rules);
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
    // Sums of narrower integers wrap the same way when the result is cast back.
    const bool is_short =
        x.dtype() == DType::kU8 || x.dtype() == DType::kI8 || x.dtype() == DType::kI16;
    return expand(is_short ? cast(x, DType::kI32) : widened(x),
                  joined(batch, {x.size(-2), x.size(-1)}));
  };
  return cast(a.graph().add(kMatmul, {batched(a), batched(b)}), a.dtype());
}

Value byte_matmul(Value a, Value b) { return a.graph().add(kMatmul, {a, b}); }

Value byte_matmul_in_floats(Value a, Value b, Value (*as_floats)(Value)) {
  constexpr int64_t kExactDepth = 1024;  // A float32 sum of this many products of int8 is exact.
  const SymInt& depth = a.size(-1);
  if (!depth.is_constant() || depth == 0 || depth.value() > kMaxIntegerDepth) {
    const Value sums = matmul(cast(a, DType::kF64), cast(b, DType::kF64));
    return cast(cast(sums, DType::kI64), DType::kI32);
  }
  Value sum;
  for (int64_t start = 0; start < depth.value(); start += kExactDepth) {
    const int64_t length = std::min(kExactDepth, depth.value() - start);
    const Value part = cast(matmul(as_floats(slice(a, a.rank() - 1, start, length)),
                                   as_floats(slice(b, b.rank() - 2, start, length))),
                            DType::kI32);
    sum = sum ? sum + part : part;
  }
  return sum;
}

Value linear(Value x, Value weight, Value bias) {
  const Values inputs = {widened(x), widened(weight), widened(bias_or_zeros(bias, weight))};
  return cast(x.graph().add(kLinear, inputs, {Expression(), Shape()}), x.dtype());
}

Value grouped_linear(Value x, Value weights, Value experts) {
  const SymInt& count = weights.size(0);
  const SymInt& width = weights.size(1);
  const SymInt padded = ceil_div(width, kPanelWidth) * kPanelWidth;
  const Value weight = reshape(pad(weights, 1, 0, padded - width, 0), {count * padded, x.size(1)});
  const Value bias = full(x.graph(), x.dtype(), {count, padded}, 0);
  return slice(x.graph().add(kGroupedLinear, {x, weight, bias, experts}, {Expression(), Shape()}),
               1, 0, width);
}

}  // namespace rushlight
