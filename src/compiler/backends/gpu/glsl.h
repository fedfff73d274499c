// Shaders for Vulkan.
#pragma once

#include "compiler/backends/gpu/shader.h"

namespace rushlight::gpu {

/// A whole compute shader, which needs nothing beyond Vulkan 1.1.
std::string print_glsl(const ShaderSource& source, const std::vector<Binding>& bindings);

}  // namespace rushlight::gpu
