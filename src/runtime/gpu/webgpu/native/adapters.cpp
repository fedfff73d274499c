// The devices that wgpu-native finds.
#include "runtime/gpu/drivers.h"
#include "runtime/gpu/webgpu/native/device.h"

namespace rushlight::gpu {
namespace wgpu {
namespace {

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

webgpu::Capacity capacity_of(const Limits& limits) {
  return {.buffer_bytes = static_cast<int64_t>(std::min<uint64_t>(limits.buffer_bytes, INT64_MAX)),
          .binding_bytes = static_cast<int64_t>(limits.binding_bytes),
          .storage_buffers = limits.storage_buffers,
          .invocations = std::min(limits.invocations, limits.group_size[0]),
          .shared_bytes = limits.shared_bytes,
          .groups = limits.groups};
}

class NativeAdapter final : public Adapter {
 public:
  /// The handle keeps its instance alive.
  NativeAdapter(const Library& library, Object handle)
      : library_(library), handle_(std::move(handle)) {
    info = describe(library_, handle_.get());
  }

  Result<std::unique_ptr<Driver>> open(const Settings& settings) const override {
    Limits limits = {};
    library_.AdapterGetLimits(handle_.get(), &limits);
    auto api = std::make_unique<Device>(library_);
    RUSHLIGHT_TRY(api->open(handle_.get(), settings.has_default_limits ? nullptr : &limits));
    const auto capacity = settings.has_default_limits ? webgpu::Capacity() : capacity_of(limits);
    return webgpu::make_driver(std::move(api), {info, capacity, is_lavapipe(info)});
  }

 private:
  Library library_;
  Object handle_;
};

}  // namespace
}  // namespace wgpu

Result<Adapters> wgpu_adapters(const Settings& settings) {
  using namespace wgpu;
  const auto library = open_library(settings.webgpu_library);
  if (!library.ok()) return library.status();
  const InstanceExtras extras;
  const InstanceDescriptor wanted = {&extras};
  const Object instance = {library->CreateInstance(&wanted), library->InstanceRelease};
  std::vector<void*> handles(library->InstanceEnumerateAdapters(instance.get(), nullptr, nullptr));
  if (handles.empty()) {
    return Status(
        ErrorCode::kUnsupported,
        "WebGPU has no adapter; install your GPU's driver, or compile with --backend cpu");
  }
  // Nothing is allocated while a handle has no owner.
  std::vector<Object> owned;
  owned.reserve(handles.size());
  library->InstanceEnumerateAdapters(instance.get(), nullptr, handles.data());
  for (void* handle : handles) owned.emplace_back(handle, library->AdapterRelease);
  Adapters adapters(owned.size());
  for (size_t i = 0; i < owned.size(); ++i)
    adapters[i] = std::make_unique<NativeAdapter>(*library, std::move(owned[i]));
  return adapters;
}

}  // namespace rushlight::gpu
