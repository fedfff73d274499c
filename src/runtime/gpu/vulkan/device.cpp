#include "runtime/gpu/vulkan/device.h"

#include "runtime/gpu/drivers.h"

namespace rushlight::gpu {
namespace vulkan {
namespace {

Limits limits_of(const Adapter& adapter) {
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  return {
      .binding_bytes = limits.maxStorageBufferRange,
      .groups = std::min(limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]),
      .invocations = std::min<int64_t>(
          {limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0],
           limits.maxComputeSharedMemorySize / kSharedBytesPerInvocation}),
      .loop_iterations = is_lavapipe(adapter.info) ? kLavapipeIterations : 0};
}

}  // namespace

Device::Device(std::unique_ptr<Instance> instance, Adapter adapter)
    : instance_(std::move(instance)), adapter_(std::move(adapter)), limits_(limits_of(adapter_)) {}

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
  return lost_.ok() ? instance_->check_messages() : lost_;
}

}  // namespace vulkan

Result<std::unique_ptr<Driver>> open_vulkan(std::string_view device) {
  auto instance = vulkan::Instance::create();
  if (!instance.ok()) return instance.status();
  const auto adapters = (*instance)->adapters();
  if (!adapters.ok()) return adapters.status();
  const Result<size_t> position = find_device(infos_of(*adapters), device);
  if (!position.ok()) return position.status();
  auto driver = std::make_unique<vulkan::Device>(std::move(*instance), (*adapters)[*position]);
  RUSHLIGHT_TRY(driver->open());
  return std::unique_ptr<Driver>(std::move(driver));
}

}  // namespace rushlight::gpu
