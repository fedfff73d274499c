// A few dozen samples show the range of an early layer well, with its many pixels and simple
// features. A late layer has few values, and channels that only some inputs excite, so other inputs
// take it far beyond its calibrated range. Saturating there costs much more than coarser steps do.
#pragma once

#include "compiler/quantize/channel_statistics.h"

namespace rushlight {

/// Widens the range of each of `tensors` by as much as other inputs may exceed it.
void add_headroom(const Module& module, size_t method, std::span<const Channels> tensors,
                  std::span<const Sample> samples, const QuantizerConfig& settings,
                  const QuantizationOptions& options, Ranges& ranges);

}  // namespace rushlight
