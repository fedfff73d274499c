#include "runtime/gpu/drivers.h"

#include <cctype>
#include <charconv>

#include "runtime/gpu/host_memory.h"

namespace rushlight {
namespace gpu {
namespace {

bool mentions(std::string_view name, std::string_view part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, part, {}, lower, lower).empty();
}

Status no_such_backend(std::string_view backend) {
  return Status(ErrorCode::kUnsupported, "expected the GPU backend 'vulkan' or 'webgpu', found '",
                backend, "'");
}

}  // namespace

Result<std::unique_ptr<Driver>> open_driver(std::string_view backend, std::string_view device) {
  if (backend == "vulkan") return unless_out_of_memory([&] { return open_vulkan(device); });
  if (backend == "webgpu") return unless_out_of_memory([&] { return open_wgpu(device); });
  return no_such_backend(backend);
}

Result<size_t> find_device(std::span<const DeviceInfo> devices, std::string_view wanted) {
  size_t position = 0;
  const char* end = std::to_address(wanted.end());
  const auto number = std::from_chars(std::to_address(wanted.begin()), end, position);
  const bool is_position = wanted.empty() || (number.ptr == end && number.ec == std::errc());
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceInfo& info = devices[i];
    if (is_position ? i != position : !mentions(info.name, wanted)) continue;
    if (info.obstacle.empty()) return i;
    return Status(ErrorCode::kUnsupported, "cannot use ", info.name, ": ", info.obstacle);
  }
  Status missing(ErrorCode::kInvalidArgument, "there is no device '", wanted, "'; expected one of");
  for (size_t i = 0; i < devices.size(); ++i)
    missing.append(Status(missing.code(), i > 0 ? ", " : ": ", i, " ", devices[i].name).message());
  return missing;
}

}  // namespace gpu

Result<std::vector<DeviceInfo>> available_devices(std::string_view backend) {
  if (backend == "vulkan") return gpu::unless_out_of_memory(gpu::vulkan_devices);
  if (backend == "webgpu") return gpu::unless_out_of_memory(gpu::wgpu_devices);
  return gpu::no_such_backend(backend);
}

}  // namespace rushlight
