// The inner loop of resizing and grid sampling: weighted sums of runs of floats.
#pragma once

#include <cstdint>

#include "runtime/cpu/elementwise/copy.h"

RUSHLIGHT_BEGIN_ISA

/// Row i of the positions and of the weights has the `count` terms of sum i.
struct Taps {
  Matrix<const int64_t> positions;
  Matrix<const float> weights;
  int64_t count;
  /// The number of valid positions. A tap at another is skipped, or else reads the nearest.
  int64_t size;
  bool skips;
};

/// Position p of sum i starts at `data + i * sum_stride + p * position_stride`.
struct TapSource {
  const float* data;
  int64_t sum_stride;
  int64_t position_stride;
};

/// Writes each of `sums` sums as a run of `width` floats, `to_stride` after the one before.
void sum_taps(TapSource from, const Taps& taps, int64_t sums, int64_t width, float* to,
              int64_t to_stride);

RUSHLIGHT_END_ISA
