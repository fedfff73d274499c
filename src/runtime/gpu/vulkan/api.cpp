#include "runtime/gpu/vulkan/api.h"

#include "os/library.h"
#include "runtime/gpu/driver.h"

namespace rushlight::gpu::vulkan {

Result<PFN_vkGetInstanceProcAddr> open_loader(const char* named) {
  constexpr const char* kEntry = "vkGetInstanceProcAddr";
  const auto library = os::Library::open(named != nullptr ? named : os::kVulkanLibrary, kEntry);
  if (!library.ok()) {
    return Status(ErrorCode::kUnsupported, "Vulkan is not installed (", library.status().message(),
                  "); install its loader and your GPU's driver, or compile with --backend cpu");
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(library->find(kEntry));
}

Status find_functions(PFN_vkGetInstanceProcAddr find, VkInstance instance, Api& api) {
  const char* missing = nullptr;
#define RUSHLIGHT_FIND(name)                                      \
  api.name = reinterpret_cast<PFN_##name>(find(instance, #name)); \
  if (api.name == nullptr) missing = #name;
  RUSHLIGHT_VULKAN_FUNCTIONS(RUSHLIGHT_FIND)
#undef RUSHLIGHT_FIND
  if (missing == nullptr) return {};
  return Status(ErrorCode::kUnsupported, "expected Vulkan 1.1, found a loader without ", missing);
}

Status check(VkResult result, std::string_view action) {
  const auto failure = [&](ErrorCode code, const auto&... cause) {
    return Status(code, "cannot ", action, ": ", cause...);
  };
  switch (result) {
    case VK_SUCCESS: return {};
    case VK_ERROR_OUT_OF_HOST_MEMORY: return failure(ErrorCode::kOutOfMemory, "out of memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return failure(ErrorCode::kOutOfMemory, kOutOfDeviceMemory);
    case VK_ERROR_DEVICE_LOST: return failure(ErrorCode::kIo, kDeviceLost);
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return failure(ErrorCode::kUnsupported,
                     "no driver for Vulkan 1.1 is installed; install your GPU's, or compile with "
                     "--backend cpu");
    case VK_ERROR_LAYER_NOT_PRESENT:
      return failure(ErrorCode::kUnsupported,
                     "RUSHLIGHT_VULKAN_VALIDATE is set, but the validation layer is not installed");
    default: return failure(ErrorCode::kUnsupported, "Vulkan error ", static_cast<int>(result));
  }
}

}  // namespace rushlight::gpu::vulkan
