// The GPUs that a file compiled for "vulkan" or "webgpu" can run on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/status.h"

namespace rushlight {

/// In order of preference.
enum class DeviceClass : uint8_t { kDiscrete, kIntegrated, kSoftware };

/// "discrete", "integrated" or "software".
std::string_view name_of(DeviceClass kind);

struct DeviceInfo {
  std::string name;
  std::string driver;
  DeviceClass kind = DeviceClass::kIntegrated;
  int64_t memory_bytes = 0;  ///< 0 if the driver does not say.
  /// What it lacks, or empty if it can run models.
  std::string obstacle;
};

/// The devices of that backend, the default first. It loads the driver, and fails if there is none.
Result<std::vector<DeviceInfo>> available_devices(std::string_view backend = "vulkan");

/// What a model has asked of its device since it was loaded.
struct DeviceCounters {
  int64_t submissions = 0;
  int64_t dispatches = 0;
  int64_t uploaded_bytes = 0;  ///< Without the weights and the initial state.
  int64_t downloaded_bytes = 0;
  // These three stand still while the sizes do.
  int64_t recordings = 0;
  int64_t allocations = 0;
  int64_t pipelines = 0;
};

}  // namespace rushlight
