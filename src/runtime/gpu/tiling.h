// How a dispatch is cut up for one device. The file leaves this open.
#pragma once

#include "runtime/gpu/driver.h"

namespace rushlight::gpu {

/// Up to this many rows of a product are a stream over its weight, and have a tile of their own.
inline constexpr int64_t kFewRows = 4;

/// How many bytes of a buffer are bound as one page: a power of two.
int64_t page_bytes(const Limits& limits);

/// A tile that is fast at `extent`. It is right at every extent for which it `fits`.
Tile choose_tile(Geometry geometry, const Extent<int64_t>& extent, DeviceClass kind,
                 const Limits& limits);

/// Whether the loops of one invocation are short enough for the device, and for float32 sums.
bool fits(const Tile& tile, int64_t depth, const Limits& limits);

int64_t group_count(Geometry geometry, const Extent<int64_t>& extent, const Tile& tile);

}  // namespace rushlight::gpu
