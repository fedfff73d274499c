// Finds a tensor's int8 scale and zero point (qparams) from the values that it takes in
// calibration.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "format/quantization.h"

namespace rushlight {

/// Additive masks are -10000 or beyond. Values count as a mask if they reach kSmallestMask in
/// magnitude, and are kGapBelowMask times larger than all the others.
inline constexpr double kSmallestMask = 8192;
inline constexpr double kGapBelowMask = 64;

class Observer {
 public:
  void add(std::span<const float> values);

  /// The qparams that span all the values or, with `clips_outliers`, that minimize the squared
  /// error. None if a value was not finite, or if the largest values are a mask.
  std::optional<Affine> qparams(bool clips_outliers) const;

  bool has_only_zeros() const { return is_finite_ && bound_ == 0; }

 private:
  // The histogram spans -bound to bound, a power of two. So its bins merge exactly when it grows,
  // and the order of the samples does not matter. At least a quarter of them are in the values'
  // range.
  static constexpr int kBins = 8192;

  void widen_to(float magnitude);
  bool holds_a_mask() const;
  Affine min_mse_qparams() const;

  float low_ = 0;
  float high_ = 0;
  bool is_finite_ = true;
  double bound_ = 0;
  std::vector<int64_t> counts_ = std::vector<int64_t>(kBins);
  std::array<bool, 256> has_exponent_{};
};

}  // namespace rushlight
