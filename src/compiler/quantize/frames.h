// A sound's loud and quiet frames differ too much to share a range, and so do the pixels of a late
// layer. So under a dynamic scheme, some convolutions are linear layers on their windows, each of
// which has a range of its own.
#pragma once

#include "compiler/ops/integer.h"

namespace rushlight {

/// Whether x [B, C, H, W] is as small, at the example's sizes, as in a network's last stage.
bool has_few_pixels(Value image);

/// Whether a `conv` multiplies each pixel of such an image alone, and has many channels.
bool is_late_and_pointwise(const Node& conv);

/// Whether the node is such a convolution: one along a sequence, unless its windows overlap so much
/// that quantizing each would cost more than it is worth, or a late pointwise one.
bool has_frames(const Node& node);

/// The result of such a `conv` with `weight`. If there are `factors`, its channels are rotated.
Value dynamic_conv_by_frames(const Node& conv, const QuantizedWeight& weight,
                             const ConstantPtr& factors);

}  // namespace rushlight
