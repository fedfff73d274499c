// The contracts of the ops that sum products along rows.
#include "format/cell.h"
#include "runtime/contracts/operands.h"

namespace rushlight::contract {
namespace {

using enum DType;

// x [..., K], weight [N, K] and bias [N] give [..., N].
bool is_layer(const Call& call, DType x_dtype, DType bias_dtype) {
  const TensorView& x = call.inputs[0];
  const TensorView& weight = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const int last = out.rank - 1;
  return last >= 0 && is_weight(weight, 2) && out.sizes[last] == weight.sizes[0] &&
         is_like(x, x_dtype, out, last, weight.sizes[1]) &&
         is(call.inputs[2], bias_dtype, {weight.sizes[0]});
}

bool is_quantized_layer(const Call& call, DType x_dtype) {
  return is_layer(call, x_dtype, kF32) &&
         is_quantized(call.inputs[1], call.inputs[3], call.inputs[1].sizes[1], call.integers[0]);
}

}  // namespace

bool matmul(const Call& call) {
  if (!has_counts(call, 2, 0)) return false;
  const TensorView& a = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const int last = a.rank - 1;
  return a.rank >= 2 && is_like(a, out.dtype, out, last, a.sizes[last]) &&
         is_like(call.inputs[1], out.dtype, out, last - 1, a.sizes[last]);
}

bool linear(const Call& call) {
  return has_epilogue(call, 3, 0) && is_layer(call, call.inputs[0].dtype, call.inputs[0].dtype);
}

bool dequantizing_linear(const Call& call) {
  return has_epilogue(call, 4, 1) && is_quantized_layer(call, kF32);
}

bool integer_linear(const Call& call) {
  if (!has_epilogue(call, 7, 1) || !is_quantized_layer(call, kI8)) return false;
  const IntegerOperands in(call);
  const int last = in.x.rank - 1;
  return is(in.weight_sums, in.scales.sizes[1] == 1 ? kI32 : kF32, {in.weight.sizes[0]}) &&
         is_like(in.x_scale, kF32, in.x, last, 1) && is_like(in.x_zero, kF32, in.x, last, 1) &&
         holds_zero_points(in.x_zero);
}

bool dequantizing_take(const Call& call) {
  if (!has_counts(call, 3, 2)) return false;
  const TensorView& table = call.inputs[0];
  const TensorView& positions = call.inputs[2];
  return is_weight(table, 2) &&
         is_quantized(table, call.inputs[1], table.sizes[1], call.integers[0]) &&
         positions.rank == 1 && is_like(positions, kI64, positions) &&
         is(call.outputs[0], kF32, {positions.sizes[0], table.sizes[1]});
}

bool attention(const Call& call) {
  const bool has_mask = call.inputs.size() == 4;
  if (!has_counts(call, has_mask ? 4 : 3, 3, 2)) return false;
  const TensorView& q = call.inputs[0];
  const TensorView& k = call.inputs[1];
  const TensorView& out = call.outputs[0];
  if (q.rank != 4 || k.rank != 4 || !is_like(q, out.dtype, out, 3, q.sizes[3])) return false;
  const int64_t groups = k.sizes[1];
  const int64_t keys = k.sizes[2];
  // Scratch memory and the work grow with the queries times the keys.
  int64_t work = 0;
  if (__builtin_mul_overflow(q.element_count() + out.element_count(), keys, &work) ||
      work > INT64_MAX >> 8) {
    return false;
  }
  return groups > 0 && q.sizes[1] % groups == 0 &&
         is(k, k.dtype, {q.sizes[0], groups, keys, q.sizes[3]}) &&
         is_like(call.inputs[2], k.dtype, k, 3, out.sizes[3]) &&
         (!has_mask || is_like(call.inputs[3], call.inputs[3].dtype, q, 3, keys)) &&
         is_within(call.integers[1], -kMostElements, kMostElements) &&
         call.integers[2] >= -kMostElements;
}

bool recurrence(const Call& call) {
  const bool projects = call.inputs.size() == 5;
  if (!has_counts(call, projects ? 5 : 4, 1) || !is_weight(call.inputs[1], 2) ||
      !is_within(call.integers[0], 0, static_cast<int64_t>(Cell::kLstm))) {
    return false;
  }
  const TensorView& out = call.outputs[0];
  const auto cell = static_cast<Cell>(call.integers[0]);
  const int64_t gates = call.inputs[1].sizes[0];
  const int64_t width = call.inputs[1].sizes[1];
  const int64_t units = gates / gate_count(cell);
  const int64_t state = width + (cell == Cell::kLstm ? units : 0);
  return out.rank == 3 && out.sizes[2] == state && gates % gate_count(cell) == 0 &&
         is_like(call.inputs[0], out.dtype, out, 2, gates) &&
         is(call.inputs[2], out.dtype, {gates}) &&
         is(call.inputs[3], out.dtype, {out.sizes[1], state}) &&
         (projects ? cell == Cell::kLstm && is(call.inputs[4], out.dtype, {width, units})
                   : width == units);
}

}  // namespace rushlight::contract
