// How a GPU is opened and used. docs/gpu.md names the environment variable for each setting.
#pragma once

#include <optional>

#include "rushlight/gpu.h"

namespace rushlight::gpu {

struct Settings {
  /// The libraries to open in place of the system's.
  const char* vulkan_library = nullptr;
  const char* webgpu_library = nullptr;
  /// Where Vulkan's pipelines are cached. Null means the user's cache, and empty means nowhere.
  const char* cache_folder = nullptr;
  /// Loads Vulkan's validation layer with its synchronization checks on. Any message from it fails
  /// the call that it came from or the next.
  bool validates = false;
  /// Asks a WebGPU adapter for no more than every browser offers.
  bool has_default_limits = false;
  /// The class of device whose tiles are used, if not the device's own.
  std::optional<DeviceClass> tiles;
};

}  // namespace rushlight::gpu
