// The contracts of the ops that map, pick, order and reduce elements.
#include <algorithm>

#include "runtime/contracts/operands.h"

namespace rushlight::contract {
namespace {

using enum DType;

bool is_strided(const TensorView& x) { return x.layout == Layout::kStrided; }

// `positions` pick along `dim` of `whole`, and may leave out the ends of its other dimensions.
bool picks_from(const TensorView& positions, const TensorView& whole, int64_t dim) {
  if (!is_strided(whole) || !is_dim(dim, whole) || positions.rank != whole.rank ||
      !is_like(positions, kI64, positions)) {
    return false;
  }
  for (int i = 0; i < whole.rank; ++i) {
    if (i != dim && positions.sizes[i] > whole.sizes[i]) return false;
  }
  return true;
}

// The first input and the output are alike, and have a last dimension.
bool keeps_rows(const Call& call) {
  const TensorView& x = call.inputs[0];
  return x.rank > 0 && is_strided(x) && is_like(call.outputs[0], x.dtype, x);
}

bool normalizes(const Call& call, size_t inputs) {
  if (!has_counts(call, inputs, 0, 1) || !keeps_rows(call)) return false;
  const TensorView& x = call.inputs[0];
  return std::ranges::all_of(call.inputs.subspan(1), [&](const TensorView& vector) {
    return is(vector, x.dtype, {x.sizes[x.rank - 1]});
  });
}

}  // namespace

bool copy(const Call& call) {
  return has_counts(call, 1, 0) && is_like(call.inputs[0], call.outputs[0].dtype, call.outputs[0]);
}

bool map(const Call& call) {
  if (call.outputs.size() != 1 || call.inputs.size() > kMaxExpressionInputs) return false;
  std::array<DType, kMaxExpressionInputs> dtypes;
  size_t count = 0;
  for (const TensorView& input : call.inputs) {
    if (!is_like(input, input.dtype, call.outputs[0])) return false;
    dtypes[count++] = input.dtype;
  }
  return !call.expression.empty() && call.outputs[0].dtype == call.expression.back().dtype &&
         is_well_formed(call.expression, std::span(dtypes).first(count), call.integers.size());
}

bool iota(const Call& call) {
  return has_counts(call, 0, 1) && is(call.outputs[0], kI64, {call.integers[0]});
}

bool lookup(const Call& call) {
  return has_counts(call, 2, 0) && call.outputs[0].dtype == kI8 &&
         is_like(call.inputs[0], kI8, call.outputs[0]) && is(call.inputs[1], kI8, {256});
}

bool reduce(const Call& call) {
  if (call.integers.empty() || !has_counts(call, 1, call.integers.size())) return false;
  const TensorView& x = call.inputs[0];
  const bool needs_an_element = is_combiner(call.integers[0], Combiner::kMax, Combiner::kMin);
  TensorView result = x;
  for (const int64_t dim : call.integers.subspan(1)) {
    if (!is_dim(dim, x) || (needs_an_element && x.sizes[dim] == 0)) return false;
    result.sizes[dim] = 1;
  }
  return is_strided(x) && is_combiner(call.integers[0], Combiner::kSum, Combiner::kMin) &&
         is_like(call.outputs[0], x.dtype, result);
}

bool arg_reduce(const Call& call) {
  if (!has_counts(call, 1, 2)) return false;
  const TensorView& x = call.inputs[0];
  const int64_t dim = call.integers[1];
  return is_strided(x) && is_combiner(call.integers[0], Combiner::kMax, Combiner::kMin) &&
         is_dim(dim, x) && x.sizes[dim] > 0 && is_like(call.outputs[0], kI64, x, dim, 1);
}

bool scan(const Call& call) {
  return has_counts(call, 1, 2) && keeps_rows(call) && is_dim(call.integers[1], call.inputs[0]) &&
         is_combiner(call.integers[0], Combiner::kSum, Combiner::kMin);
}

bool sort(const Call& call) {
  if (!has_counts(call, 1, 3)) return false;
  const TensorView& x = call.inputs[0];
  const int64_t dim = call.integers[0];
  return is_strided(x) && is_dim(dim, x) && call.integers[2] <= x.sizes[dim] &&
         is_like(call.outputs[0], kI64, x, dim, call.integers[2]);
}

bool search(const Call& call) {
  if (!has_counts(call, 2, 1)) return false;
  const TensorView& sorted = call.inputs[0];
  const TensorView& out = call.outputs[0];
  return sorted.rank > 0 && out.dtype == kI64 && is_like(call.inputs[1], sorted.dtype, out) &&
         is_like(sorted, sorted.dtype, out, sorted.rank - 1, sorted.sizes[sorted.rank - 1]);
}

bool take(const Call& call) {
  if (!has_counts(call, 2, 2)) return false;
  const TensorView& x = call.inputs[0];
  const TensorView& positions = call.inputs[1];
  const int64_t dim = call.integers[0];
  return is_dim(dim, x) && (is_strided(x) || (dim == 0 && is_weight(x, 2))) &&
         positions.rank == 1 && is_like(positions, kI64, positions) &&
         is_like(call.outputs[0], x.dtype, x, dim, positions.sizes[0]);
}

bool gather(const Call& call) {
  return has_counts(call, 2, 1) && picks_from(call.inputs[1], call.inputs[0], call.integers[0]) &&
         is_like(call.outputs[0], call.inputs[0].dtype, call.inputs[1]);
}

bool scatter(const Call& call) {
  return has_counts(call, 2, 3) && picks_from(call.inputs[0], call.outputs[0], call.integers[0]) &&
         is_combiner(call.integers[1], Combiner::kSum, Combiner::kReplace) &&
         is_like(call.inputs[1], call.outputs[0].dtype, call.inputs[0]);
}

bool softmax(const Call& call) { return has_counts(call, 1, 1) && keeps_rows(call); }
bool layer_norm(const Call& call) { return normalizes(call, 3); }
bool rms_norm(const Call& call) { return normalizes(call, 2); }

bool quantize_rows(const Call& call) {
  if (call.inputs.size() != 1 || call.outputs.size() != 3) return false;
  const TensorView& x = call.inputs[0];
  return x.rank > 0 && is_like(x, kF32, x) && is_like(call.outputs[0], kI8, x) &&
         is_like(call.outputs[1], kF32, x, x.rank - 1, 1) &&
         is_like(call.outputs[2], kF32, x, x.rank - 1, 1);
}

bool fft(const Call& call) {
  if (!has_counts(call, call.inputs.size() == 2 ? 2 : 1, 1)) return false;
  const TensorView& x = call.inputs[0];
  return x.rank == 2 && is_like(x, x.dtype, x) && is_like(call.inputs.back(), x.dtype, x) &&
         is_within(x.sizes[1], call.integers[0], INT32_MAX) &&
         is(call.outputs[0], x.dtype, {2, x.sizes[0], call.integers[0]});
}

}  // namespace rushlight::contract
