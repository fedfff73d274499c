// The sliding window that convolutions and pools share, read from a call's integers.
#pragma once

#include <cstdint>
#include <span>

#include "format/attributes.h"
#include "runtime/kernel.h"

namespace rushlight {

/// Each list has one entry for each spatial dimension.
struct Window {
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
  std::span<const int64_t> dilations;
  std::span<const int64_t> pads_before;
  std::span<const int64_t> pads_after;

  /// The input position that `tap` reads for output position `at`; it may lie in the padding.
  int64_t source(int axis, int64_t at, int64_t tap) const {
    return at * strides[axis] + tap * dilations[axis] - pads_before[axis];
  }
};

/// Integers: strides, dilations, pads_before, pads_after, groups, then the epilogue's sizes.
struct ConvAttributes {
  Window window;
  int64_t groups;
  std::span<const int64_t> epilogue_sizes;
};

/// Integers: strides, dilations, pads_before, pads_after, window sizes, combiner, ceil_mode,
/// counts_padding, divisor. The output's shape already accounts for ceil_mode.
struct PoolAttributes {
  Window window;
  Combiner combiner;    ///< kMax or kMean.
  bool counts_padding;  ///< A mean counts the padding, but never what overhangs the padding.
  int64_t divisor;      ///< If not 0, a mean divides by this.
};

ConvAttributes conv_attributes(const Call& call);
PoolAttributes pool_attributes(const Call& call);

}  // namespace rushlight
