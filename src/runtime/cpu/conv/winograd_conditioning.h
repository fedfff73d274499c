// Whether Winograd's transforms suit a patch of the input.
//
// Every output of a tile has a rounding error that grows with the whole patch. So the direct method
// takes a patch that is much larger, somewhere, than under one of its outputs' windows. A pixel's
// energy is the sum of its channels' squares. Patches of one line are added up over the triples.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/cpu/conv/winograd_transforms.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {

/// The usual ratio of energies is 2 to 4, and at this one the error is about 1e-5 of the output.
inline constexpr float kMaxEnergyRatio = 4096;

/// Each window holds one of the pixels in the middle of a patch, so those usually settle it.
template <int kLines>
class MiddleEnergy {
 public:
  RUSHLIGHT_INLINE MiddleEnergy() {
    RUSHLIGHT_UNROLL
    for (Vec& sum : sums_) sum = zeros();
  }

  /// Some channels of the pixel in line `i` and column `j`.
  RUSHLIGHT_INLINE void add(int i, int j, Vec x) {
    const bool is_middle = j / 2 == 1 && (kLines == 1 || i / 2 == 1);
    Vec& sum = sums_[is_middle ? i % 2 * 2 + j % 2 : 4 + (i + j) % 2];
    sum = mul_add(x, x, sum);
  }

  /// False also if some energy is not finite.
  RUSHLIGHT_INLINE bool proves_even() const {
    const Vec total = ((sums_[0] + sums_[1]) + (sums_[2] + sums_[3])) + (sums_[4] + sums_[5]);
    const auto margin = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
      return mul_add(total, splat(-1 / kMaxEnergyRatio), sums_[i]);
    };
    const Vec upper = pair_sums(margin(0), margin(1));
    Vec margins = pair_sums(upper, kLines == 1 ? upper : pair_sums(margin(2), margin(3)));
    RUSHLIGHT_UNROLL
    for (int lanes = kLanes; lanes > 4; lanes /= 2) margins = pair_sums(margins, margins);
    float each[kLanes];
    store(margins, each);
    return each[0] >= 0 && each[1] >= 0 && each[2] >= 0 && each[3] >= 0;
  }

 private:
  Vec sums_[6];  // The four in the middle, and the others in two halves.
};

/// From each pixel's energy, for a tile of which `lines` by `columns` outputs are wanted.
template <int kLines>
bool is_even(const float (&energies)[kLines][kPoints], int64_t lines, int64_t columns) {
  float total = 0;
  for (const auto& line : energies) total = std::accumulate(line, line + kPoints, total);
  if (!std::isfinite(total)) return false;
  for (int64_t y = 0; y < lines; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      float window = 0;
      for (int64_t i = y; i < y + std::min(kLines, kTaps); ++i)
        window += energies[i][x] + energies[i][x + 1] + energies[i][x + 2];
      if (window < total / kMaxEnergyRatio) return false;
    }
  }
  return true;
}

}  // namespace winograd
RUSHLIGHT_END_ISA
