#include "runtime/gpu/vulkan/instance.h"

#include <algorithm>
#include <cstdio>

namespace rushlight::gpu {
namespace vulkan {
namespace {

DeviceClass class_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return DeviceClass::kDiscrete;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? DeviceClass::kSoftware : DeviceClass::kIntegrated;
}

std::string version_text(uint32_t version) {
  return std::to_string(VK_API_VERSION_MAJOR(version)) + "." +
         std::to_string(VK_API_VERSION_MINOR(version));
}

}  // namespace

Status Instance::open(const Settings& settings) {
  const auto find = open_loader(settings.vulkan_library);
  if (!find.ok()) return find.status();
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Rushlight",
                                         .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};

  const char* layer = "VK_LAYER_KHRONOS_validation";
  const char* extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                              VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                            .enabledValidationFeatureCount = 1,
                                            .pEnabledValidationFeatures = &synchronization};
  if (settings.validates) {
    info.pNext = &features;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    info.enabledExtensionCount = std::size(extensions);
    info.ppEnabledExtensionNames = extensions;
  }

  const auto start = reinterpret_cast<PFN_vkCreateInstance>((*find)(nullptr, "vkCreateInstance"));
  RUSHLIGHT_TRY(check(start(&info, nullptr, &handle_), "start Vulkan"));
  RUSHLIGHT_TRY(find_functions(*find, handle_, api_));
  return settings.validates ? create_messenger(*find) : Status();
}

Instance::~Instance() {
  if (messenger_ != VK_NULL_HANDLE) destroy_messenger_(handle_, messenger_, nullptr);
  if (api_.vkDestroyInstance != nullptr) api_.vkDestroyInstance(handle_, nullptr);
}

Status Instance::create_messenger(PFN_vkGetInstanceProcAddr find) {
  const auto create = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
      find(handle_, "vkCreateDebugUtilsMessengerEXT"));
  destroy_messenger_ = reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(
      find(handle_, "vkDestroyDebugUtilsMessengerEXT"));
  const VkDebugUtilsMessengerCreateInfoEXT info = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = on_message,
      .pUserData = this};
  return check(create(handle_, &info, nullptr, &messenger_), "start validation");
}

VkBool32 Instance::on_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                              VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* instance) {
  // A Status would cut it short, and none is left to carry one that comes at the very end.
  std::fprintf(stderr, "%s\n", data->pMessage);
  auto& self = *static_cast<Instance*>(instance);
  const std::scoped_lock lock(self.mutex_);
  if (self.first_message_.ok()) {
    self.first_message_ = Status(ErrorCode::kCheckFailed, "Vulkan validation: ", data->pMessage);
  }
  return VK_FALSE;
}

Status Instance::check_messages() const {
  const std::scoped_lock lock(mutex_);
  return first_message_;
}

PhysicalDevice::PhysicalDevice(std::shared_ptr<const Instance> owner, VkPhysicalDevice device)
    : instance(std::move(owner)), handle(device) {
  const Api& api = instance->api();
  api.vkGetPhysicalDeviceProperties(device, &properties);
  api.vkGetPhysicalDeviceMemoryProperties(device, &memory);
  const uint32_t version = properties.apiVersion;
  info = {properties.deviceName, "Vulkan " + version_text(version),
          class_of(properties.deviceType)};
  if (version >= VK_API_VERSION_1_2) {
    VkPhysicalDeviceDriverProperties driver = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver};
    api.vkGetPhysicalDeviceProperties2(device, &all);
    info.driver += std::string(", ") + driver.driverName + " " + driver.driverInfo;
  }
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      info.memory_bytes = std::max(info.memory_bytes, static_cast<int64_t>(heap.size));
  }

  uint32_t count = 0;
  api.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& entry) {
    return (entry.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (version < VK_API_VERSION_1_1) {
    info.obstacle = "expected Vulkan 1.1, found " + version_text(version);
  } else if (family == families.end()) {
    info.obstacle = "it has no compute queue";
  } else {
    queue_family = static_cast<uint32_t>(family - families.begin());
    timestamp_bits = family->timestampValidBits;
  }
}

}  // namespace vulkan

Result<Adapters> vulkan_adapters(const Settings& settings) {
  const auto instance = std::make_shared<vulkan::Instance>();
  RUSHLIGHT_TRY(instance->open(settings));
  uint32_t count = 0;
  const auto enumerate = [&](VkPhysicalDevice* devices) {
    return instance->api().vkEnumeratePhysicalDevices(instance->handle(), &count, devices);
  };
  const VkResult counted = enumerate(nullptr);
  // The loader fails in this way when none of its drivers has a device.
  if (counted == VK_ERROR_INITIALIZATION_FAILED || (counted == VK_SUCCESS && count == 0)) {
    return Status(ErrorCode::kUnsupported,
                  "Vulkan has no device; install your GPU's driver, or compile with --backend cpu");
  }
  std::vector<VkPhysicalDevice> devices(count);
  RUSHLIGHT_TRY(
      vulkan::check(counted == VK_SUCCESS ? enumerate(devices.data()) : counted, "list the GPUs"));
  Adapters adapters(count);
  for (uint32_t i = 0; i < count; ++i)
    adapters[i] = std::make_unique<vulkan::PhysicalDevice>(instance, devices[i]);
  return adapters;
}

}  // namespace rushlight::gpu
