#pragma once

#include <string>
#include <string_view>

#include "format/gpu.h"
#include "rushlight/status.h"

namespace rushlight::gpu::webgpu {

/// From a shader as the file holds it to the WGSL for one tile.
Result<std::string> specialize(std::string_view stored, const Tile& tile);

}  // namespace rushlight::gpu::webgpu
