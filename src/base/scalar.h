// One element of any dtype, widened so that one piece of code can serve them all.
#pragma once

#include <bit>
#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// A double if its dtype is a float, else an int64. The dtype is kept by whoever holds it.
class Scalar {
 public:
  constexpr Scalar() = default;
  static constexpr Scalar of_integer(int64_t value) { return Scalar(value); }
  static constexpr Scalar of_real(double value) { return Scalar(std::bit_cast<int64_t>(value)); }

  constexpr int64_t integer() const { return bits_; }
  constexpr double real() const { return std::bit_cast<double>(bits_); }

  /// Compares bits, so a NaN equals itself and the two zeros differ.
  constexpr bool operator==(const Scalar&) const = default;

 private:
  explicit constexpr Scalar(int64_t bits) : bits_(bits) {}

  int64_t bits_ = 0;
};

/// PyTorch's `to`: floats round to nearest, integers wrap, and a float is truncated on its way to
/// an integer. A float that no int64 can hold, which C++ leaves undefined, counts as INT64_MIN.
Scalar convert(Scalar value, DType from, DType to);

/// Reads the element `offset` elements from the view's start.
Scalar load(const TensorView& tensor, int64_t offset);
/// Writes a widened value of the view's dtype, narrowing it as `convert` does.
void store(const TensorView& tensor, int64_t offset, Scalar value);

}  // namespace rushlight
