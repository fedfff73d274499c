#include "compiler/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/reductions.h"

namespace rushlight {
namespace {

Type infer_attention(const NodeOp::AnyAttention& op, Inference& rules) {
  for (const Value input : op.read.node().inputs)
    rules.expect(input.rank() == 4, "operands of rank 4");
  rules.expect(is_float(op.q.dtype()), "floats");
  const bool is_narrow =
      op.q.dtype() == DType::kF32 && op.k.dtype() == (op.has_scales ? DType::kI8 : DType::kF16);
  rules.expect(op.k.dtype() == op.v.dtype() && (op.k.dtype() == op.q.dtype() || is_narrow),
               "keys and values of the queries' dtype, or float16 for float32");
  for (const Value scales : op.has_scales ? Values{op.k_scales, op.v_scales} : Values()) {
    rules.expect(is_narrow && scales.dtype() == DType::kF32, "int8 with float32 scales");
    rules.require_shape(scales, with_size(op.k.shape(), 3, 1), "the scales");
  }
  rules.require_shape(op.k, {op.q.size(0), op.k.size(1), op.k.size(2), op.q.size(3)}, "the keys");
  rules.require_shape(op.v, with_size(op.k.shape(), 3, op.v.size(3)), "the values");
  if (op.q.size(1) != op.k.size(1)) {
    rules.require(equal(floor_mod(op.q.size(1), op.k.size(1)), 0),
                  "attention: {} query heads are not a multiple of {} key heads",
                  {op.q.size(1), op.k.size(1)});
  }
  if (op.mask != nullptr) {
    const Value mask = *op.mask;
    rules.expect(mask.dtype() == DType::kBool || mask.dtype() == op.q.dtype(),
                 "a bool or float mask");
    rules.require_shape(mask, with_size(op.q.shape(), 3, op.k.size(2)), "the mask");
  }
  return {op.q.dtype(), with_size(op.q.shape(), 3, op.v.size(3))};
}

// Repeats each head of x [B, G, T, D] so that there are `heads` of them.
Value repeat_heads(Value x, const SymInt& heads) {
  if (x.size(1) == heads) return x;
  const Value grouped = unsqueeze(x, 2);
  return reshape(expand(grouped, with_size(grouped.shape(), 2, floor_div(heads, x.size(1)))),
                 with_size(x.shape(), 1, heads));
}

Value decompose_attention(const Node& node) {
  const NodeOp::Attention op{node};
  const Value q = op.q;
  const SymInt keys = max(min(op.k.size(2), op.valid_length), 0);
  const Value k = repeat_heads(widened(slice(op.k, 2, 0, keys)), q.size(1));
  const Value v = repeat_heads(widened(slice(op.v, 2, 0, keys)), q.size(1));
  Value scores = matmul(q, transpose(k, 2, 3)) * op.scale;
  if (op.mask != nullptr) {
    const Value mask = slice(*op.mask, 3, 0, keys);
    scores = mask.dtype() == DType::kBool ? where(mask, scores, -HUGE_VAL) : scores + mask;
  }
  if (op.causal) {
    const Value last = unsqueeze(iota(q.graph(), q.size(2)), 1) + op.causal_offset;
    scores = where(le(iota(q.graph(), keys), last), scores, -HUGE_VAL);
  }
  return matmul(op.masked_row == 0 ? safe_softmax(scores) : softmax(scores), v);
}

}  // namespace

const OpDef kAttention =
    kernel_op<NodeOp::Attention, infer_attention>("attention", decompose_attention);
const OpDef kInt8Attention = kernel_op<NodeOp::Int8Attention, infer_attention>("int8_attention");

Value attention(Value q, Value k, Value v, Value mask, bool is_causal, double scale,
                double masked_row) {
  const int rank = std::max({q.rank(), k.rank(), v.rank(), mask ? mask.rank() : 0});
  const int padded_rank = std::max(rank, 4);
  const auto padded = [&](Value x) { return joined(Shape(padded_rank - x.rank(), 1), x.shape()); };
  const auto heads_of = [&](Value x) { return padded(x)[padded_rank - 3]; };

  Shape batch;
  for (const Value x : {q, k, v, mask}) {
    if (x) batch = broadcast_shapes(batch, part_of(padded(x), 0, padded_rank - 3));
  }
  const SymInt key_heads = broadcast_shapes({heads_of(k)}, {heads_of(v)})[0];
  SymInt heads = heads_of(q) == 1 ? key_heads : heads_of(q);
  if (mask && heads == 1) heads = heads_of(mask);

  const auto operand = [&](Value x, const Shape& inner) {
    return reshape(expand(widened(x), joined(batch, inner)), joined({product(batch)}, inner));
  };
  Values inputs = {operand(q, {heads, q.size(-2), q.size(-1)}),
                   operand(k, {key_heads, k.size(-2), k.size(-1)}),
                   operand(v, {key_heads, v.size(-2), v.size(-1)})};
  if (mask) {
    if (mask.dtype() != DType::kBool) mask = cast(mask, inputs[0].dtype());
    inputs.push_back(operand(mask, {heads, q.size(-2), k.size(-2)}));
  }
  const Value result = q.graph().add(
      kAttention, inputs, {SymInt(is_causal), SymInt(0), k.size(-2), scale, masked_row, SymInt(0)});
  const Shape shape = joined(batch, {heads, q.size(-2), v.size(-1)});
  return cast(reshape(result, part_of(shape, padded_rank - rank, padded_rank)), q.dtype());
}

}  // namespace rushlight
