// Where the taps of a sliding window land.
#pragma once

#include "base/index.h"
#include "format/operands.h"

namespace rushlight::reference {

struct Tap {
  int64_t offset = 0;  ///< From the start of a channel.
  bool in_input = true;
  bool in_padded_input = true;
};

/// The element of `x` that `tap` reads for the output element `at`.
inline Tap locate(const TensorView& x, const Op::Window& window, const Index& at,
                  const Index& tap) {
  Tap result;
  for (int axis = 0; axis < x.rank - 2; ++axis) {
    const int64_t position = window.source(axis, at[axis + 2], tap[axis]);
    const int64_t size = x.sizes[axis + 2];
    result.offset += position * x.strides[axis + 2];
    result.in_input &= position >= 0 && position < size;
    result.in_padded_input &= position < size + window.pads_after[axis];
  }
  return result;
}

/// Where `tap` lies within a channel of a convolution's weight.
inline int64_t tap_offset(const TensorView& weight, const Index& tap) {
  int64_t offset = 0;
  for (int dim = 2; dim < weight.rank; ++dim) offset += tap[dim - 2] * weight.strides[dim];
  return offset;
}

}  // namespace rushlight::reference
