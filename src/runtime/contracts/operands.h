// The predicates that contracts are built from.
#pragma once

#include <initializer_list>
#include <optional>

#include "runtime/contracts/contracts.h"

namespace rushlight::contract {

/// Bounds each stride, and the product of a tensor's nonzero sizes.
inline constexpr int64_t kMaxElements = int64_t{1} << 44;

constexpr bool is_within(int64_t value, int64_t least, int64_t most) {
  return value >= least && value <= most;
}

constexpr bool is_dim(int64_t dim, const TensorView& x) { return is_within(dim, 0, x.rank - 1); }
constexpr bool is_between(Combiner combiner, Combiner first, Combiner last) {
  return combiner >= first && combiner <= last;
}

/// Whether the terms are well formed and give `out`. An epilogue has a `sum_dtype`.
bool evaluates_to(const Op::Formula& formula, const TensorView& out,
                  std::optional<DType> sum_dtype = std::nullopt);

// These three demand a strided tensor.
bool is(const TensorView& x, DType dtype, std::initializer_list<int64_t> shape);
bool is_like(const TensorView& x, DType dtype, const TensorView& model);
/// The same, but with `size` in `dim`, which `model` has.
bool is_like(const TensorView& x, DType dtype, const TensorView& model, int64_t dim, int64_t size);

/// Strided, or packed with no gaps. The rank is at least 2.
bool is_weight(const TensorView& weight, int rank);
/// A weight of int8 and its scales, one for each `group_size` of the `depth` elements of a row.
bool is_quantized(const TensorView& weight, const TensorView& scales, int64_t depth,
                  int64_t group_size);
/// Whether each of these floats is in the range of int8.
bool holds_zero_points(const TensorView& zero_points);

}  // namespace rushlight::contract
