#include "os/library.h"

#include <dlfcn.h>

namespace rushlight::os {

#if defined(__APPLE__)
const char* const kVulkanLibrary = "libvulkan.1.dylib";
const char* const kWgpuLibrary = "libwgpu_native.dylib";
#elif defined(__ANDROID__)
const char* const kVulkanLibrary = "libvulkan.so";
const char* const kWgpuLibrary = "libwgpu_native.so";
#else
const char* const kVulkanLibrary = "libvulkan.so.1";
const char* const kWgpuLibrary = "libwgpu_native.so";
#endif

Result<Library> Library::open(const char* path, const char* entry) {
  Library library;
  library.handle_ = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library.handle_ != nullptr && library.find(entry) != nullptr) return library;
  const char* reason = dlerror();  // There is none for a symbol whose value is null.
  return Status(ErrorCode::kUnsupported, reason != nullptr ? reason : entry);
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace rushlight::os
