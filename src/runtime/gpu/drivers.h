// The drivers of an operating system, and how one of their devices is chosen.
#pragma once

#include <algorithm>

#include "runtime/gpu/driver.h"

namespace rushlight::gpu {

/// `device` is a position in available_devices(), part of a name, or empty for the first.
Result<std::unique_ptr<Driver>> open_driver(std::string_view backend, std::string_view device);

/// With RUSHLIGHT_VULKAN_VALIDATE set, the validation layer is loaded with its synchronization
/// checks on, and any message from it fails the call that it came from or the next.
Result<std::unique_ptr<Driver>> open_vulkan(std::string_view device);
Result<std::vector<DeviceInfo>> vulkan_devices();

/// With RUSHLIGHT_WEBGPU_DEFAULT_LIMITS set, the device has no more than every browser offers.
Result<std::unique_ptr<Driver>> open_wgpu(std::string_view device);
Result<std::vector<DeviceInfo>> wgpu_devices();

/// Its position, or an error that lists those there are.
Result<size_t> find_device(std::span<const DeviceInfo> devices, std::string_view wanted);

// These take any driver's adapters, each with its `info`.

template <class Adapter>
void put_best_first(std::vector<Adapter>& adapters) {
  const auto rank = [](const Adapter& adapter) {
    return std::pair(!adapter.info.obstacle.empty(), adapter.info.kind);
  };
  // Equals keep the driver's order. Clang warns of what GCC 12's stable_sort calls.
  for (auto next = adapters.begin(); next != adapters.end(); ++next)
    std::rotate(std::ranges::upper_bound(adapters.begin(), next, rank(*next), {}, rank), next,
                next + 1);
}

template <class Adapter>
std::vector<DeviceInfo> infos_of(const std::vector<Adapter>& adapters) {
  std::vector<DeviceInfo> infos(adapters.size());
  std::ranges::transform(adapters, infos.begin(), &Adapter::info);
  return infos;
}

}  // namespace rushlight::gpu
