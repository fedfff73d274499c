// A few dozen samples show the range of an early layer well, with its many pixels and simple
// features. A late layer has few values, and channels that only some inputs excite, so other inputs
// take it far beyond its calibrated range. Saturating there costs much more than coarser steps do.
#pragma once

#include "compiler/quantize/channel_statistics.h"

namespace rushlight {

/// `fitted`, widened by as much as a tensor with these channels may exceed it on other inputs.
Affine with_headroom(const Affine& fitted, const ChannelStatistics& channels);

}  // namespace rushlight
