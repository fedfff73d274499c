// Dynamic libraries.
#pragma once

#include "rushlight/status.h"

namespace rushlight::os {

/// What this system calls the files of the Vulkan loader and of wgpu-native.
extern const char* const kVulkanLibrary;
extern const char* const kWgpuLibrary;

/// A library is never unloaded, since its threads may outlive any owner.
class Library {
 public:
  /// Fails with the loader's message unless the library loads and exports `entry`. A path with
  /// no folder is sought where the system keeps libraries.
  static Result<Library> open(const char* path, const char* entry);

  /// Null if the library does not export it.
  void* find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
};

}  // namespace rushlight::os
