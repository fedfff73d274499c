// What a microcontroller's program includes. docs/firmware.md is the guide.
#pragma once

#include <span>

#include "rushlight/custom.h"
#include "rushlight/npu.h"
#include "rushlight/session.h"

namespace rushlight {

/// The kernels that some `.rush` files use, and no others. CMake's `rushlight_select_kernels`
/// defines it.
std::span<const KernelLibrary> selected_kernels();

}  // namespace rushlight
