// The contracts of the GEMM-like ops.
#include "format/panels.h"
#include "runtime/contracts/operands.h"

namespace rushlight::contract {
namespace {

using enum DType;

// A channel for each of the output's, or for each of each expert's.
bool has_channels(const Op::Layer& op, DType bias_dtype) {
  const int64_t width = op.out.shape().back();
  if (!op.is_grouped) return op.weight.sizes[0] == width && is(op.bias, bias_dtype, {width});
  return op.out.rank == 2 && width % kPanelWidth == 0 && op.bias.rank == 2 &&
         op.bias.sizes[0] > 0 && is(op.bias, bias_dtype, {op.bias.sizes[0], width}) &&
         op.weight.sizes[0] == op.bias.element_count() && is(op.experts, kI64, {op.out.sizes[0]});
}

bool is_linear(const Op::Layer& op) {
  const int last = op.out.rank - 1;
  const DType bias_dtype = op.is_quantized ? kF32 : op.x.dtype;
  if (last < 0 || !is_weight(op.weight, 2) || !has_channels(op, bias_dtype) ||
      !is_like(op.x, op.is_integer && !op.is_dynamic ? kI8 : bias_dtype, op.out, last,
               op.weight.sizes[1]) ||
      !evaluates_to(op.epilogue, op.out, bias_dtype) ||
      (op.is_quantized && !is_quantized(op.weight, op.scales, op.weight.sizes[1], op.group_size))) {
    return false;
  }
  if (!op.is_integer) return true;
  if (!is(op.weight_sums, op.scales.sizes[1] == 1 ? kI32 : kF32, {op.weight.sizes[0]}))
    return false;
  if (op.is_dynamic) return op.scales.sizes[1] == 1 && is(op.factors, kF32, {op.weight.sizes[1]});
  return is_like(op.x_scale, kF32, op.x, last, 1) && is_like(op.x_zero, kF32, op.x, last, 1) &&
         holds_zero_points(op.x_zero);
}

bool is_attention(const Op::AnyAttention& op) {
  const TensorView& q = op.q;
  if (q.rank != 4 || op.k.rank != 4 || !is_like(q, op.out.dtype, op.out, 3, q.sizes[3]))
    return false;
  const int64_t groups = op.k.sizes[1];
  const int64_t keys = op.k.sizes[2];
  // Scratch memory and the work grow with the queries times the keys.
  int64_t work = 0;
  if (__builtin_mul_overflow(q.element_count() + op.out.element_count(), keys, &work) ||
      work > INT64_MAX >> 8) {
    return false;
  }
  return groups > 0 && q.sizes[1] % groups == 0 &&
         is(op.k, op.k.dtype, {q.sizes[0], groups, keys, q.sizes[3]}) &&
         is_like(op.v, op.k.dtype, op.k, 3, op.out.sizes[3]) &&
         (op.mask == nullptr || is_like(*op.mask, op.mask->dtype, q, 3, keys)) &&
         is_within(op.causal_offset, -kMaxElements, kMaxElements) &&
         op.valid_length >= -kMaxElements;
}

}  // namespace

bool matmul(const Op::Matmul& op) {
  const int last = op.a.rank - 1;
  const DType dtype = op.a.dtype == kI8 && op.out.dtype == kI32 ? kI8 : op.out.dtype;
  return last >= 1 && is_like(op.a, dtype, op.out, last, op.a.sizes[last]) &&
         is_like(op.b, dtype, op.out, last - 1, op.a.sizes[last]);
}

bool lu(const Op::Lu& op) {
  const TensorView& a = op.a;
  return a.rank >= 2 && is_like(a, a.dtype, a) && (a.dtype == kF32 || a.dtype == kF64) &&
         is_like(op.out, a.dtype, a, a.rank - 2, a.sizes[a.rank - 2] + 1);
}

bool triangular_solve(const Op::TriangularSolve& op) {
  const TensorView& x = op.out;
  const int rows = x.rank - 2;
  if (rows < 0 || (x.dtype != kF32 && x.dtype != kF64) || !is_like(op.b, x.dtype, x) ||
      !is_like(op.a, x.dtype, x, rows + 1, x.sizes[rows])) {
    return false;
  }
  if (op.pivots == nullptr) return true;
  TensorView lists = x;
  lists.rank = rows + 1;
  const int64_t count = op.pivots->sizes[rows];
  return is_like(*op.pivots, kI64, lists, rows, count) && count <= x.sizes[rows];
}

bool linear(const Op::Linear& op) { return is_linear(op); }
bool dequantizing_linear(const Op::DequantizingLinear& op) { return is_linear(op); }
bool integer_linear(const Op::IntegerLinear& op) { return is_linear(op); }
bool dynamic_linear(const Op::DynamicLinear& op) { return is_linear(op); }
bool grouped_linear(const Op::GroupedLinear& op) { return is_linear(op); }
bool grouped_dequantizing_linear(const Op::GroupedDequantizingLinear& op) { return is_linear(op); }
bool grouped_integer_linear(const Op::GroupedIntegerLinear& op) { return is_linear(op); }

bool dequantizing_take(const Op::DequantizingTake& op) {
  return is_weight(op.table, 2) &&
         is_quantized(op.table, op.scales, op.table.sizes[1], op.group_size) &&
         op.positions.rank == 1 && is_like(op.positions, kI64, op.positions) &&
         is(op.out, kF32, {op.positions.sizes[0], op.table.sizes[1]});
}

bool attention(const Op::Attention& op) { return is_attention(op); }

bool int8_attention(const Op::Int8Attention& op) {
  return is_attention(op) && op.k.dtype == kI8 && is_like(op.k_scales, kF32, op.k, 3, 1) &&
         is_like(op.v_scales, kF32, op.k, 3, 1);
}

bool recurrence(const Op::Recurrence& op) {
  if (!is_weight(op.weight, 2) || op.cell < Cell::kTanh || op.cell > Cell::kLstm) return false;
  const DType dtype = op.out.dtype;
  const int64_t gates = op.weight.sizes[0];
  const int64_t width = op.weight.sizes[1];
  const int64_t units = gates / gate_count(op.cell);
  const int64_t state = width + (op.cell == Cell::kLstm ? units : 0);
  return op.out.rank == 3 && op.out.sizes[2] == state && gates % gate_count(op.cell) == 0 &&
         is_like(op.x, dtype, op.out, 2, gates) && is(op.bias, dtype, {gates}) &&
         is(op.state, dtype, {op.out.sizes[1], state}) &&
         (op.projection != nullptr
              ? op.cell == Cell::kLstm && is(*op.projection, dtype, {width, units})
              : width == units);
}

}  // namespace rushlight::contract
