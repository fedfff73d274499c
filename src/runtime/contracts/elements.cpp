// The contracts of the ops that map, pick, order and reduce elements.
#include "base/index.h"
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

// x and the output are alike, and have a last dimension.
bool keeps_rows(const TensorView& x, const TensorView& out) {
  return x.rank > 0 && is_strided(x) && is_like(out, x.dtype, x);
}

bool normalizes(const Op::Norm& op) {
  const auto fits = [&](const TensorView& vector) {
    return is(vector, op.x.dtype, {op.x.shape().back()});
  };
  return keeps_rows(op.x, op.out) && fits(op.weight) && (!op.is_centred || fits(op.bias));
}

// `dims` has a bit for each reduced dimension.
bool reduces(const TensorView& x, Combiner combiner, int64_t dims, const TensorView& out) {
  const bool needs_an_element = is_between(combiner, Combiner::kMax, Combiner::kMin);
  TensorView result = x;
  for (int dim = 0; dim < x.rank; ++dim) {
    if ((dims >> dim & 1) == 0) continue;
    if (needs_an_element && x.sizes[dim] == 0) return false;
    result.sizes[dim] = 1;
  }
  return is_strided(x) && is_between(combiner, Combiner::kSum, Combiner::kMin) &&
         is_like(out, x.dtype, result);
}

}  // namespace

bool copy(const Op::Copy& op) { return is_like(op.x, op.out.dtype, op.out); }
bool map(const Op::Map& op) { return evaluates_to(op.formula, op.out); }
bool iota(const Op::Iota& op) { return is(op.out, kI64, {op.length}); }

bool lookup(const Op::Lookup& op) {
  return op.out.dtype == kI8 && is_like(op.x, kI8, op.out) && is(op.table, kI8, {256});
}

bool reduce(const Op::Reduce& op) {
  int64_t dims = 0;
  for (const int64_t dim : op.dims) {
    if (!is_dim(dim, op.x)) return false;
    dims |= 1 << dim;
  }
  return reduces(op.x, op.combiner, dims, op.out);
}

bool map_reduce(const Op::MapReduce& op) {
  if (op.formula.inputs.empty()) return false;
  TensorView values = op.formula.inputs[0];
  values.dtype = op.out.dtype;
  return evaluates_to(op.formula, values) && op.dims >> values.rank == 0 &&
         reduces(values, op.combiner, op.dims, op.out);
}

bool arg_reduce(const Op::ArgReduce& op) {
  return is_strided(op.x) && is_between(op.combiner, Combiner::kMax, Combiner::kMin) &&
         is_dim(op.dim, op.x) && op.x.sizes[op.dim] > 0 && is_like(op.out, kI64, op.x, op.dim, 1);
}

bool scan(const Op::Scan& op) {
  return keeps_rows(op.x, op.out) && is_dim(op.dim, op.x) &&
         is_between(op.combiner, Combiner::kSum, Combiner::kMin);
}

bool sort(const Op::Sort& op) {
  return is_strided(op.x) && is_dim(op.dim, op.x) && op.count <= op.x.sizes[op.dim] &&
         is_like(op.out, kI64, op.x, op.dim, op.count);
}

bool search(const Op::Search& op) {
  const TensorView& sorted = op.sorted;
  return sorted.rank > 0 && op.out.dtype == kI64 && is_like(op.values, sorted.dtype, op.out) &&
         is_like(sorted, sorted.dtype, op.out, sorted.rank - 1, sorted.shape().back());
}

bool nms(const Op::Nms& op) {
  const DType dtype = op.out.dtype;
  const int64_t count = op.out.sizes[0];
  return (dtype == kF32 || dtype == kF64) && is(op.boxes, dtype, {4, count}) &&
         is(op.out, dtype, {count});
}

bool take(const Op::Take& op) {
  return is_dim(op.dim, op.x) && (is_strided(op.x) || (op.dim == 0 && is_weight(op.x, 2))) &&
         op.positions.rank == 1 && is_like(op.positions, kI64, op.positions) &&
         is_like(op.out, op.x.dtype, op.x, op.dim, op.positions.sizes[0]);
}

bool gather(const Op::Gather& op) {
  return picks_from(op.positions, op.x, op.dim) && is_like(op.out, op.x.dtype, op.positions);
}

bool scatter(const Op::Scatter& op) {
  return picks_from(op.positions, op.out, op.dim) &&
         is_between(op.combiner, Combiner::kSum, Combiner::kReplace) &&
         is_like(op.updates, op.out.dtype, op.positions);
}

bool bag(const Op::Bag& op) {
  const int64_t count = op.positions.sizes[0];
  return is_strided(op.table) && op.table.rank == 2 && is_float(op.table.dtype) &&
         is(op.positions, kI64, {count}) && is(op.bounds, kI64, {op.out.sizes[0] + 1}) &&
         (op.weights == nullptr || is(*op.weights, kF32, {count})) &&
         (is_between(op.combiner, Combiner::kSum, Combiner::kMean) ||
          op.combiner == Combiner::kMax) &&
         is(op.out, kF32, {op.out.sizes[0], op.table.sizes[1]});
}

bool nonzero(const Op::Nonzero& op) {
  int64_t elements = 1;
  for (const int64_t size : op.shape) {
    if (size < 0 || __builtin_mul_overflow(elements, size, &elements)) return false;
  }
  return is_within(std::ssize(op.shape), 1, kMaxRank) && is(op.x, kBool, {elements}) &&
         is(op.out, kI64, {op.count, std::ssize(op.shape)});
}

bool resample(const Op::Resample& op) {
  const TensorView& x = op.x;
  const auto fits = [&](const TensorView& positions, const TensorView* weights, int dim) {
    return is(positions, kI64, {op.out.sizes[dim], positions.sizes[1]}) && weights != nullptr &&
           is_like(*weights, kF32, positions) && (op.skips || x.sizes[dim] > 0);
  };
  return x.rank == 4 && is_like(x, kF32, x) && fits(op.columns, &op.column_weights, 3) &&
         (op.rows != nullptr ? fits(*op.rows, op.row_weights, 2) : op.out.sizes[2] == x.sizes[2]) &&
         is(op.out, kF32, {x.sizes[0], x.sizes[1], op.out.sizes[2], op.out.sizes[3]});
}

bool grid_sample(const Op::GridSample& op) {
  const TensorView& x = op.x;
  const auto is_listed = [](auto mode) { return is_within(static_cast<int64_t>(mode), 0, 2); };
  for (int dim = 1; dim < x.rank - 1; ++dim) {
    if (!is_within(x.sizes[dim], 1, INT32_MAX / 2)) return false;
  }
  return is_within(x.rank, 3, 5) && is_like(x, kF32, x) && is_listed(op.interpolation) &&
         is_listed(op.beyond) && is_listed(op.frame) &&
         is(op.points, kF32, {x.sizes[0], op.out.sizes[1], x.rank - 2}) &&
         is(op.out, kF32, {x.sizes[0], op.out.sizes[1], x.shape().back()});
}

bool random(const Op::Random& op) {
  return is(op.seed, kI64, {}) &&
         (op.distribution != Distribution::kNormal ||
          (op.second_seed != nullptr && is(*op.second_seed, kI64, {}))) &&
         is(op.out, op.distribution == Distribution::kBits ? kI64 : kF32, {op.length});
}

bool softmax(const Op::Softmax& op) { return keeps_rows(op.x, op.out); }
bool layer_norm(const Op::LayerNorm& op) { return normalizes(op); }
bool rms_norm(const Op::RmsNorm& op) { return normalizes(op); }

bool group_norm(const Op::GroupNorm& op) {
  const int64_t channels = op.x.sizes[1];
  return op.x.rank >= 2 && keeps_rows(op.x, op.out) && is(op.weight, op.x.dtype, {channels}) &&
         is(op.bias, op.x.dtype, {channels}) &&
         (channels == 0 || (op.groups > 0 && channels % op.groups == 0));
}

bool quantize_rows(const Op::QuantizeRows& op) {
  const int last = op.x.rank - 1;
  return last >= 0 && is_like(op.x, kF32, op.x) && is_like(op.out, kI8, op.x) &&
         (op.factors == nullptr || is(*op.factors, kF32, {op.x.sizes[last]})) &&
         is_like(op.scales, kF32, op.x, last, 1) && is_like(op.zero_points, kF32, op.x, last, 1);
}

bool fft(const Op::Fft& op) {
  const TensorView& x = op.real;
  if (x.rank == 0 || op.out.rank != x.rank + 1 || op.out.sizes[0] != 2) return false;
  return is_strided(x) && (op.imaginary == nullptr || is_like(*op.imaginary, x.dtype, x)) &&
         is_within(x.shape().back(), op.bins, INT32_MAX) &&
         is_like(subtensor(op.out, 0), x.dtype, x, x.rank - 1, op.bins);
}

bool inverse_real_fft(const Op::InverseRealFft& op) {
  const TensorView& x = op.real;
  return x.rank > 0 && is_strided(x) && is_like(op.imaginary, x.dtype, x) &&
         is_within(op.length, 1, INT32_MAX) && x.shape().back() == op.length / 2 + 1 &&
         is_like(op.out, x.dtype, x, x.rank - 1, op.length);
}

}  // namespace rushlight::contract
