#pragma once

#include <cstdint>
#include <optional>

#include "rushlight/tensor.h"

namespace rushlight {

/// The bytes that a view touches, counted from its data pointer. Empty for an empty tensor.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};

/// For a strided view. None if a size is negative, or if the extent or the element count
/// overflows.
inline std::optional<Extent> extent_of(const TensorView& view) {
  Extent extent = {0, 1};
  int64_t count = 1;
  bool overflows = false;
  for (int dim = 0; dim < view.rank; ++dim) {
    if (view.sizes[dim] < 0) return std::nullopt;
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(view.sizes[dim] - 1, view.strides[dim], &reach);
    int64_t& edge = reach < 0 ? extent.begin : extent.end;
    overflows |= __builtin_add_overflow(edge, reach, &edge);
    overflows |= __builtin_mul_overflow(count, view.sizes[dim], &count);
  }
  overflows |= __builtin_mul_overflow(extent.begin, size_of(view.dtype), &extent.begin);
  overflows |= __builtin_mul_overflow(extent.end, size_of(view.dtype), &extent.end);
  overflows |= __builtin_mul_overflow(count, size_of(view.dtype), &count);
  if (overflows) return std::nullopt;
  return count == 0 ? Extent{} : extent;
}

}  // namespace rushlight
