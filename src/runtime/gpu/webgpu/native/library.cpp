#include "runtime/gpu/webgpu/native/library.h"

#include <cstdlib>

#include <dlfcn.h>

namespace rushlight::gpu::wgpu {
namespace {

#if defined(__APPLE__)
constexpr const char* kFileName = "libwgpu_native.dylib";
#else
constexpr const char* kFileName = "libwgpu_native.so";
#endif

}  // namespace

Result<Library> open_library() {
  const char* named = std::getenv("RUSHLIGHT_WEBGPU_LIBRARY");
  const char* path = named != nullptr ? named : kFileName;
  void* file = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* get_version = file != nullptr ? dlsym(file, "wgpuGetVersion") : nullptr;
  if (get_version == nullptr) {
    return Status(
        ErrorCode::kUnsupported, "wgpu-native is not installed (", dlerror(), "); get its version ",
        kMajorVersion,
        " and name the library in RUSHLIGHT_WEBGPU_LIBRARY, or compile with --backend cpu");
  }
  const uint32_t version = reinterpret_cast<uint32_t (*)()>(get_version)() >> 24;
  if (version != kMajorVersion) {
    return Status(ErrorCode::kUnsupported, path, ": expected wgpu-native ", kMajorVersion,
                  ", found version ", version, ", whose interface differs");
  }
  Library library;
  const char* missing = nullptr;
#define RUSHLIGHT_FIND(name, ...)                                                     \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(file, "wgpu" #name)); \
  if (library.name == nullptr) missing = #name;
  RUSHLIGHT_WGPU_FUNCTIONS(RUSHLIGHT_FIND)
#undef RUSHLIGHT_FIND
  if (missing == nullptr) return library;
  return Status(ErrorCode::kUnsupported, path, " has no function wgpu", missing);
}

}  // namespace rushlight::gpu::wgpu
