// A sound's loud and quiet frames differ too much to share a range. So under a dynamic scheme, a
// convolution along a sequence is a linear layer on its windows, each of which has its own.
#pragma once

#include "compiler/ops/integer.h"

namespace rushlight {

/// The result of `conv` with `weight`, computed in that way. Null if it is no such convolution, or
/// if its windows overlap so much that quantizing each would cost more than it is worth.
Value dynamic_conv_by_frames(const Node& conv, const QuantizedWeight& weight);

}  // namespace rushlight
