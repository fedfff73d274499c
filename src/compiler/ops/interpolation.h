// Resizing and sampling: weighted sums of the neighbours of points.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kResample;
extern const OpDef kGridSample;

/// For the elements at 0 and 1, when the point is at `fraction`.
Values linear_weights(Value fraction);
/// For the elements at -1, 0, 1 and 2, with PyTorch's slope of -0.75.
Values cubic_weights(Value fraction);
/// Keys' cubic convolution kernel, which has `slope` at a distance of 1.
Value cubic_filter(Value distance, double slope);

/// The nearest coordinate from 0 to `size` - 1. A NaN becomes 0.
Value clipped(Value at, const SymInt& size);
/// Coordinates as int64 positions, with those beyond an end at that end.
Value clamped_positions(Value at, const SymInt& size);

/// What each new element along `dim` is the sum of. Both tensors are [new size, taps].
struct AxisTaps {
  int dim = 0;
  Value positions;
  Value weights;
};

/// The neighbours of each coordinate, of which `weights` gives as many before it as after.
AxisTaps taps_around(Value x, int dim, Value at, Values (*weights)(Value fraction));

/// Resizes each of these dimensions, of which the last comes first. A tap outside `x` reads the
/// nearest element, unless it `skips`.
Value resample(Value x, std::span<const AxisTaps> axes, bool skips = false);

/// x [B, ..., C] at points [B, P, A] -> [B, P, C].
Value grid_sample(Value x, Value points, Interpolation interpolation, Beyond beyond,
                  GridFrame frame);

}  // namespace rushlight
