// The sliding-window ops in terms of those that every backend tunes: two-dimensional convolution by
// a constant weight, two-dimensional pooling, and matrix products.
#pragma once

#include "compiler/ops/spatial.h"

namespace rushlight {

// Each gives null for a node that it cannot make simpler.
Value decompose_conv(const Node& node);
Value decompose_transposed_conv(const Node& node);
Value decompose_pool(const Node& node);

}  // namespace rushlight
