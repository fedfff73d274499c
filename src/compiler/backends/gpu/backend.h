#pragma once

#include "compiler/backends/backend.h"
#include "compiler/backends/gpu/generate.h"

namespace rushlight::gpu {

/// Vulkan and WebGPU, which differ only in the language of their shaders.
const Backend& backend();

struct Api {
  KernelSelector kernels;
  const Language& language;
  std::string_view extension;
};

/// For one of the backend's names.
const Api& api_named(std::string_view name);
LoweringTarget lowering_target(const Api& api, bool weighs_transfers, bool uses_textures,
                               const ShaderObserver& observer = {});

}  // namespace rushlight::gpu
