#include "runtime/gpu/webgpu/native/library.h"

#include "os/library.h"

namespace rushlight::gpu::wgpu {

Result<Library> open_library(const char* named) {
  const char* path = named != nullptr ? named : os::kWgpuLibrary;
  const auto file = os::Library::open(path, "wgpuGetVersion");
  if (!file.ok()) {
    return Status(
        ErrorCode::kUnsupported, "wgpu-native is not installed (", file.status().message(),
        "); get its version ", kMajorVersion,
        " and name the library in RUSHLIGHT_WEBGPU_LIBRARY, or compile with --backend cpu");
  }
  const uint32_t version = reinterpret_cast<uint32_t (*)()>(file->find("wgpuGetVersion"))() >> 24;
  if (version != kMajorVersion) {
    return Status(ErrorCode::kUnsupported, path, ": expected wgpu-native ", kMajorVersion,
                  ", found version ", version, ", whose interface differs");
  }
  Library library;
  const char* missing = nullptr;
#define RUSHLIGHT_FIND(name, ...)                                                    \
  library.name = reinterpret_cast<decltype(library.name)>(file->find("wgpu" #name)); \
  if (library.name == nullptr) missing = #name;
  RUSHLIGHT_WGPU_FUNCTIONS(RUSHLIGHT_FIND)
#undef RUSHLIGHT_FIND
  if (missing == nullptr) return library;
  return Status(ErrorCode::kUnsupported, path, " has no function wgpu", missing);
}

}  // namespace rushlight::gpu::wgpu
