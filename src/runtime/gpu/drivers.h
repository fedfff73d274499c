// The drivers of an operating system, and how one of their devices is chosen.
#pragma once

#include "runtime/gpu/driver.h"
#include "runtime/gpu/settings.h"

namespace rushlight::gpu {

/// Its strings are the environment's own, so use it before the environment changes.
Result<Settings> settings_from_environment();

/// `device` is a position in available_devices(), part of a name, or empty for the first.
Result<std::unique_ptr<Driver>> open_driver(std::string_view backend, std::string_view device,
                                            const Settings& settings);

/// A device that an API offers, before it is opened.
struct Adapter {
  virtual ~Adapter() = default;
  virtual Result<std::unique_ptr<Driver>> open(const Settings& settings) const = 0;

  DeviceInfo info;
};
using Adapters = std::vector<std::unique_ptr<Adapter>>;

// Each finds at least one, or fails.
Result<Adapters> vulkan_adapters(const Settings& settings);
Result<Adapters> wgpu_adapters(const Settings& settings);

}  // namespace rushlight::gpu
