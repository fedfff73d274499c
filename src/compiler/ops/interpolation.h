// The weights that resizing and sampling give to the neighbours of a point.
#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// For the elements at 0 and 1, when the point is at `fraction`.
Values linear_weights(Value fraction);
/// For the elements at -1, 0, 1 and 2, with PyTorch's slope of -0.75.
Values cubic_weights(Value fraction);
/// Keys' cubic convolution kernel, which has `slope` at a distance of 1.
Value cubic_filter(Value distance, double slope);

/// `take`, with positions beyond an end reading that end.
Value take_clamped(Value x, int dim, Value positions);
/// Sums the neighbours of each coordinate, of which `weights` gives as many before it as after.
Value interpolate(Value x, int dim, Value at, Values (*weights)(Value fraction));

}  // namespace rushlight
