// The loader's instance, and the devices that it finds.
#pragma once

#include <mutex>

#include "runtime/gpu/drivers.h"
#include "runtime/gpu/vulkan/api.h"

namespace rushlight::gpu::vulkan {

class Instance {
 public:
  Instance() = default;
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  /// Call it once, first.
  Status open(const Settings& settings);
  const Api& api() const { return api_; }
  VkInstance handle() const { return handle_; }
  /// Fails if the validation layer has said anything.
  Status check_messages() const;

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                   VkDebugUtilsMessageTypeFlagsEXT types,
                                                   const VkDebugUtilsMessengerCallbackDataEXT* data,
                                                   void* instance);
  Status create_messenger(PFN_vkGetInstanceProcAddr find);

  VkInstance handle_ = VK_NULL_HANDLE;
  Api api_;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  PFN_vkDestroyDebugUtilsMessengerEXT destroy_messenger_ = nullptr;
  mutable std::mutex mutex_;  // The layer has threads of its own.
  Status first_message_;
};

struct PhysicalDevice final : Adapter {
  PhysicalDevice(std::shared_ptr<const Instance> owner, VkPhysicalDevice device);
  Result<std::unique_ptr<Driver>> open(const Settings& settings) const override;

  std::shared_ptr<const Instance> instance;
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
};

}  // namespace rushlight::gpu::vulkan
