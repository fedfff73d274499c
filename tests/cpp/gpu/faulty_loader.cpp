// The system's Vulkan loader, except for the `trouble` that a test names.
#include <string_view>

#include <dlfcn.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

const char* trouble = "";

namespace {

bool has(std::string_view name) { return name == trouble; }

PFN_vkAllocateMemory real_allocate;
PFN_vkWaitForFences real_wait;
PFN_vkGetPhysicalDeviceProperties real_properties;
PFN_vkCmdPipelineBarrier real_barrier;

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  return has("full") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                     : real_allocate(device, info, allocator, memory);
}

VkResult wait(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t time) {
  const VkResult result = real_wait(device, count, fences, all, time);
  return has("lost") ? VK_ERROR_DEVICE_LOST : result;
}

void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* found) {
  real_properties(device, found);
  if (has("old")) found->apiVersion = VK_API_VERSION_1_0;
  if (has("few buffers")) found->limits.maxPerStageDescriptorStorageBuffers = 2;
  if (has("few groups")) found->limits.maxComputeWorkGroupCount[0] = 50;
  if (has("small")) found->limits.maxStorageBufferRange = 1U << 27;
}

template <class... Arguments>
void barrier(Arguments... arguments) {
  if (!has("no barriers")) real_barrier(arguments...);
}

template <class Function>
PFN_vkVoidFunction replace(PFN_vkVoidFunction real, Function& kept, Function replacement) {
  kept = reinterpret_cast<Function>(real);
  return reinterpret_cast<PFN_vkVoidFunction>(replacement);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): Vulkan's name.
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
  const PFN_vkVoidFunction real = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(loader, "vkGetInstanceProcAddr"))(instance, name);
  const std::string_view wanted = name;
  if (wanted == "vkAllocateMemory") return replace(real, real_allocate, allocate);
  if (wanted == "vkWaitForFences") return replace(real, real_wait, wait);
  if (wanted == "vkGetPhysicalDeviceProperties") return replace(real, real_properties, properties);
  if (wanted == "vkCmdPipelineBarrier")
    return replace<PFN_vkCmdPipelineBarrier>(real, real_barrier, barrier);
  return real;
}
