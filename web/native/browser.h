// WebGPU's calls, handed to the page's JavaScript: web/src/gpu.ts.
#pragma once

#include "runtime/gpu/webgpu/api.h"

namespace rushlight::web {

/// It reports no failure itself: JavaScript learns of them, later.
std::unique_ptr<gpu::webgpu::Api> browser_api();

}  // namespace rushlight::web
