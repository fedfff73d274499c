// Whether Winograd's transforms suit a patch of the input.
//
// Every output of a tile has a rounding error that grows with the whole patch. So the direct method
// takes a patch that is much larger, somewhere, than under one of its outputs' windows.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/cpu/conv/winograd_transforms.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {

/// The sum of squares of each pixel, over its channels. A patch of one line is added for each
/// triple of taps, and a square one once.
template <int kLines>
class PatchEnergy {
 public:
  RUSHLIGHT_INLINE PatchEnergy() : total_(zeros()) {
    RUSHLIGHT_UNROLL
    for (Vec& square : squares_[0]) square = zeros();
  }

  template <class Lanes>
  RUSHLIGHT_INLINE void add(const float* const (&pixels)[kLines][kPoints], int64_t channels) {
    for (int i = 0; i < kLines; ++i) {
      Vec line[kPoints];
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kPoints; ++j) line[j] = kLines > 1 ? zeros() : squares_[i][j];
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        const Lanes lanes(std::min<int64_t>(kLanes, channels - channel));
        RUSHLIGHT_UNROLL
        for (int j = 0; j < kPoints; ++j) {
          const Vec x = lanes.read(pixels[i][j] + channel);
          line[j] = mul_add(x, x, line[j]);
        }
      }
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kPoints; ++j) squares_[i][j] = line[j];
      const Vec sum = ((line[0] + line[1]) + (line[2] + line[3])) + (line[4] + line[5]);
      total_ = i == 0 ? sum : total_ + sum;
    }
  }

  /// For a tile of which `lines` by `columns` outputs are wanted.
  RUSHLIGHT_INLINE bool is_even(int64_t lines, int64_t columns) const {
    // The usual ratio is 2 to 4, and at this one the error is still about 1e-5 of the output.
    constexpr float kMaxRatio = 4096;
    const float least = sum_of_lanes(total_) / kMaxRatio;
    if (!std::isfinite(least)) return false;

    // Each window holds one of the pixels in the middle, so those usually settle it.
    const Vec(&upper)[kPoints] = squares_[(kLines - 1) / 2];
    const Vec(&lower)[kPoints] = squares_[kLines / 2];
    if (sum_of_lanes(at_most(at_most(upper[2], upper[3]), at_most(lower[2], lower[3]))) >= least)
      return true;
    for (int64_t y = 0; y < lines; ++y) {
      for (int64_t x = 0; x < columns; ++x) {
        Vec window = zeros();
        for (int64_t i = y; i < y + std::min(kLines, kTaps); ++i)
          window = window + (squares_[i][x] + squares_[i][x + 1] + squares_[i][x + 2]);
        if (sum_of_lanes(window) < least) return false;
      }
    }
    return true;
  }

 private:
  Vec squares_[kLines][kPoints];
  Vec total_;
};

}  // namespace winograd
RUSHLIGHT_END_ISA
