// Finds the int8 steps for a tensor from the values that it takes in calibration.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "format/quantization.h"

namespace rushlight {

/// Masks are -10000 or beyond. Values are taken for one if they reach this magnitude, and are so
/// many times all the others.
inline constexpr double kSmallestMask = 8192;
inline constexpr double kGapBelowMask = 64;

class Observer {
 public:
  void add(std::span<const float> values);

  /// Steps that span all the values, or with `clips_outliers`, those with the least squared error.
  /// None if a value was not finite, or if the largest are those of a mask.
  std::optional<Affine> steps(bool clips_outliers) const;

  bool has_only_zeros() const { return is_finite_ && reach_ == 0; }

 private:
  // The bins span -reach to reach, a power of two. So when it grows they merge exactly, and the
  // order of the samples does not matter. At least a quarter of them lie within the values' range.
  static constexpr int kBins = 8192;

  void widen_to(float magnitude);
  bool holds_a_mask() const;
  Affine least_error_steps() const;

  float low_ = 0;
  float high_ = 0;
  bool is_finite_ = true;
  double reach_ = 0;
  std::vector<int64_t> counts_ = std::vector<int64_t>(kBins);
  std::array<bool, 256> has_exponent_{};
};

}  // namespace rushlight
