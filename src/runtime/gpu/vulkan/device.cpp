#include "runtime/gpu/vulkan/device.h"

#include "os/system.h"

namespace rushlight::gpu::vulkan {
namespace {

Limits limits_of(const PhysicalDevice& adapter) {
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  return {
      .binding_bytes = limits.maxStorageBufferRange,
      .groups = std::min(limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]),
      .invocations = std::min<int64_t>(
          {limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0],
           limits.maxComputeSharedMemorySize / kSharedBytesPerInvocation}),
      .loop_iterations = is_lavapipe(adapter.info) ? kLavapipeIterations : 0};
}

std::filesystem::path cache_folder(const Settings& settings) {
  if (settings.cache_folder != nullptr) return settings.cache_folder;
  const std::filesystem::path base = os::cache_folder().data();
  return base.empty() ? base : base / "rushlight/pipelines";
}

}  // namespace

Device::Device(PhysicalDevice adapter, const Settings& settings)
    : adapter_(std::move(adapter)),
      limits_(limits_of(adapter_)),
      cache_folder_(cache_folder(settings)) {}

Device::~Device() {
  if (handle_ == VK_NULL_HANDLE) return;
  api().vkDestroyPipelineCache(handle_, cache_, nullptr);
  api().vkDestroyFence(handle_, fence_, nullptr);
  api().vkDestroyCommandPool(handle_, command_pool_, nullptr);
  api().vkDestroyDevice(handle_, nullptr);
}

Status Device::open() {
  constexpr std::string_view kAction = "open the GPU";
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = adapter_.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo device = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue};
  RUSHLIGHT_TRY(check(api().vkCreateDevice(adapter_.handle, &device, nullptr, &handle_), kAction));
  api().vkGetDeviceQueue(handle_, adapter_.queue_family, 0, &queue_);
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                        .queueFamilyIndex = adapter_.queue_family};
  RUSHLIGHT_TRY(check(api().vkCreateCommandPool(handle_, &pool, nullptr, &command_pool_), kAction));
  const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  RUSHLIGHT_TRY(check(api().vkCreateFence(handle_, &fence, nullptr, &fence_), kAction));
  const auto commands = new_command_buffer();
  if (commands.ok()) layout_commands_ = *commands;
  return commands.status();
}

Result<VkCommandBuffer> Device::new_command_buffer() const {
  const VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = command_pool_,
                                            .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  RUSHLIGHT_TRY(
      check(api().vkAllocateCommandBuffers(handle_, &info, &commands), "make a command buffer"));
  return commands;
}

void Device::release(VkCommandBuffer commands) const {
  api().vkFreeCommandBuffers(handle_, command_pool_, 1, &commands);
}

Status Device::submit(VkCommandBuffer commands) {
  RUSHLIGHT_TRY(lost_);
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands};
  VkResult result = api().vkQueueSubmit(queue_, 1, &info, fence_);
  if (result == VK_SUCCESS)
    result = api().vkWaitForFences(handle_, 1, &fence_, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS) result = api().vkResetFences(handle_, 1, &fence_);
  // After any failure here, nobody knows what the device's memory holds.
  lost_ = check(result, "run on the GPU");
  return lost_.ok() ? adapter_.instance->check_messages() : lost_;
}

Result<std::unique_ptr<Driver>> PhysicalDevice::open(const Settings& settings) const {
  auto driver = std::make_unique<Device>(*this, settings);
  RUSHLIGHT_TRY(driver->open());
  return std::unique_ptr<Driver>(std::move(driver));
}

}  // namespace rushlight::gpu::vulkan
