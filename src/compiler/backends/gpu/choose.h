#pragma once

#include "compiler/partition/kernel_selector.h"

namespace rushlight::gpu {

/// The shaders of any API, under its name.
KernelSelector shader_kernels(std::string_view name);

}  // namespace rushlight::gpu
