// The Vulkan driver. This header needs none of Vulkan's.
#pragma once

#include "runtime/gpu/driver.h"

namespace rushlight::gpu {

/// `device` is a position in available_devices(), part of a name, or empty for the first.
///
/// With RUSHLIGHT_VULKAN_VALIDATE set, the validation layer is loaded with its synchronization
/// checks on, and any message from it fails the call that it came from or the next.
Result<std::unique_ptr<Driver>> open_vulkan(std::string_view device);

}  // namespace rushlight::gpu
