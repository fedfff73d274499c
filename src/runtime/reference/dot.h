#pragma once

#include <cstdint>

#include "base/scalar.h"

namespace rushlight::reference {

/// Evenly spaced elements of a tensor.
struct Line {
  const TensorView& tensor;
  int64_t start;
  int64_t stride;

  Scalar operator[](int64_t i) const { return load(tensor, start + i * stride); }
};

/// `total` plus the sum of `count` products of two lines. `b` may be the input channels of a packed
/// weight, and of a half-width float where `a` is float32; otherwise they are of one dtype.
Scalar add_dot(Scalar total, const Line& a, const Line& b, int64_t count);

}  // namespace rushlight::reference
