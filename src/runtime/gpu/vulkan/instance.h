// The loader's instance, and the devices that it finds.
#pragma once

#include <memory>
#include <mutex>

#include "runtime/gpu/vulkan/api.h"
#include "rushlight/gpu.h"

namespace rushlight::gpu::vulkan {

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
};

class Instance {
 public:
  static Result<std::unique_ptr<Instance>> create();
  Instance() = default;
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const Api& api() const { return api_; }
  /// At least one, the best first.
  Result<std::vector<Adapter>> adapters() const;
  /// Fails if the validation layer has said anything.
  Status check_messages() const;

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL hear(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                             VkDebugUtilsMessageTypeFlagsEXT types,
                                             const VkDebugUtilsMessengerCallbackDataEXT* data,
                                             void* instance);
  Status listen(PFN_vkGetInstanceProcAddr find);
  Adapter describe(VkPhysicalDevice device) const;

  VkInstance handle_ = VK_NULL_HANDLE;
  Api api_;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  PFN_vkDestroyDebugUtilsMessengerEXT destroy_messenger_ = nullptr;
  mutable std::mutex mutex_;  // The layer has threads of its own.
  Status first_message_;
};

}  // namespace rushlight::gpu::vulkan
