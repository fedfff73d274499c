// The devices that wgpu-native finds.
#include <cstdlib>

#include "runtime/gpu/drivers.h"
#include "runtime/gpu/webgpu/native/device.h"

namespace rushlight::gpu {
namespace wgpu {
namespace {

struct Adapter {
  Object handle;
  DeviceInfo info;
};

DeviceInfo describe(const Library& library, void* adapter) {
  AdapterInfo found;
  library.AdapterGetInfo(adapter, &found);
  const auto free_members = [&](const AdapterInfo* info) { library.AdapterInfoFreeMembers(*info); };
  const std::unique_ptr<AdapterInfo, decltype(free_members)> members(&found, free_members);
  return {
      std::string(found.device.view()),
      "WebGPU, " + std::string(found.vendor.view()) + " " + std::string(found.description.view()),
      found.type == kDiscreteAdapter ? DeviceClass::kDiscrete
      : found.type == kCpuAdapter    ? DeviceClass::kSoftware
                                     : DeviceClass::kIntegrated};
}

// At least one, the best first. They keep their instance alive.
Result<std::vector<Adapter>> find_adapters(const Library& library) {
  const InstanceExtras extras;
  const InstanceDescriptor wanted = {&extras};
  const Object instance = {library.CreateInstance(&wanted), library.InstanceRelease};
  std::vector<void*> handles(library.InstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (handles.empty()) {
    return Status(
        ErrorCode::kUnsupported,
        "WebGPU has no adapter; install your GPU's driver, or compile with --backend cpu");
  }
  // Nothing is allocated while a handle has no owner.
  std::vector<Adapter> adapters;
  adapters.reserve(handles.size());
  library.InstanceEnumerateAdapters(instance.get(), nullptr, handles.data());
  for (void* handle : handles) adapters.push_back({{handle, library.AdapterRelease}, {}});
  for (Adapter& adapter : adapters) adapter.info = describe(library, adapter.handle.get());
  put_best_first(adapters);
  return adapters;
}

webgpu::Capacity capacity_of(const Limits& limits) {
  return {.buffer_bytes = static_cast<int64_t>(std::min<uint64_t>(limits.buffer_bytes, INT64_MAX)),
          .binding_bytes = static_cast<int64_t>(limits.binding_bytes),
          .storage_buffers = limits.storage_buffers,
          .invocations = std::min(limits.invocations, limits.group_size[0]),
          .shared_bytes = limits.shared_bytes,
          .groups = limits.groups};
}

}  // namespace
}  // namespace wgpu

Result<std::vector<DeviceInfo>> wgpu_devices() {
  const auto library = wgpu::open_library();
  if (!library.ok()) return library.status();
  const auto adapters = wgpu::find_adapters(*library);
  if (!adapters.ok()) return adapters.status();
  return infos_of(*adapters);
}

Result<std::unique_ptr<Driver>> open_wgpu(std::string_view device) {
  const auto library = wgpu::open_library();
  if (!library.ok()) return library.status();
  const auto adapters = wgpu::find_adapters(*library);
  if (!adapters.ok()) return adapters.status();
  const Result<size_t> position = find_device(infos_of(*adapters), device);
  if (!position.ok()) return position.status();
  const auto& [adapter, info] = (*adapters)[*position];

  wgpu::Limits limits = {};
  library->AdapterGetLimits(adapter.get(), &limits);
  const bool asks_for_more = std::getenv("RUSHLIGHT_WEBGPU_DEFAULT_LIMITS") == nullptr;
  auto api = std::make_unique<wgpu::Device>(*library);
  RUSHLIGHT_TRY(api->open(adapter.get(), asks_for_more ? &limits : nullptr));
  return webgpu::make_driver(
      std::move(api),
      {info, asks_for_more ? wgpu::capacity_of(limits) : webgpu::Capacity(), is_lavapipe(info)});
}

}  // namespace rushlight::gpu
