// wgpu-native, which this links to, except for the `trouble` that a test names.
#include <cstdint>
#include <string_view>

#include <dlfcn.h>

const char* trouble = "";

namespace {

bool has(std::string_view name) { return name == trouble; }

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(RUSHLIGHT_WGPU, RTLD_NOW), name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the library's names.
extern "C" uint32_t wgpuGetVersion() {
  return has("old") ? 22U << 24 : real<uint32_t()>("wgpuGetVersion")();
}

extern "C" void* wgpuDeviceCreateCommandEncoder(void* device, const void* descriptor) {
  if (has("lost")) real<void(void*)>("wgpuDeviceDestroy")(device);
  return real<void*(void*, const void*)>("wgpuDeviceCreateCommandEncoder")(device, descriptor);
}
// NOLINTEND(readability-identifier-naming)
