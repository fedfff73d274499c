// A few dozen samples show the range of an early layer well, with its many pixels and simple
// features. A late layer has few values, and channels that only some inputs excite, so other inputs
// take it far beyond its calibrated range. Saturating there costs much more than coarser steps do.
#pragma once

#include "compiler/quantize/channel_statistics.h"

namespace rushlight {

/// Widens a range that was fitted to that many samples by as much as other inputs may exceed it.
Affine with_headroom(const Affine& fitted, const ChannelStatistics& channels, size_t samples);

/// Whether the layer, whose input had these statistics, should find its ranges on each call: no
/// fixed one suits all its inputs, and it is late in a convolutional network, where images are so
/// small that this takes little time.
bool needs_dynamic_ranges(const Node& layer, const ChannelStatistics& input);

}  // namespace rushlight
