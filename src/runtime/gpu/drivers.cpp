#include "runtime/gpu/drivers.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "runtime/gpu/host_memory.h"

namespace rushlight {
namespace gpu {
namespace {

bool contains_ignoring_case(std::string_view name, std::string_view part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(name, part, {}, lower, lower).empty();
}

// The best come first.
Result<Adapters> adapters_of(std::string_view backend, const Settings& settings) {
  if (backend != "vulkan" && backend != "webgpu") {
    return Status(ErrorCode::kUnsupported, "expected the GPU backend 'vulkan' or 'webgpu', found '",
                  backend, "'");
  }
  auto found = backend == "vulkan" ? vulkan_adapters(settings) : wgpu_adapters(settings);
  if (!found.ok()) return found;
  const auto rank = [](const std::unique_ptr<Adapter>& adapter) {
    return std::pair(!adapter->info.obstacle.empty(), adapter->info.kind);
  };
  // Equals keep the driver's order. Clang warns of what GCC 12's stable_sort calls.
  for (auto next = found->begin(); next != found->end(); ++next)
    std::rotate(std::ranges::upper_bound(found->begin(), next, rank(*next), {}, rank), next,
                next + 1);
  return found;
}

Result<const Adapter*> find_adapter(const Adapters& adapters, std::string_view wanted) {
  size_t position = 0;
  const char* end = std::to_address(wanted.end());
  const auto number = std::from_chars(std::to_address(wanted.begin()), end, position);
  const bool is_position = wanted.empty() || (number.ptr == end && number.ec == std::errc());
  Status missing(ErrorCode::kInvalidArgument, "there is no device '", wanted, "'; expected one of");
  for (size_t i = 0; i < adapters.size(); ++i) {
    const DeviceInfo& info = adapters[i]->info;
    if (is_position ? i == position : contains_ignoring_case(info.name, wanted)) {
      if (info.obstacle.empty()) return adapters[i].get();
      return Status(ErrorCode::kUnsupported, "cannot use ", info.name, ": ", info.obstacle);
    }
    missing.append(Status(missing.code(), i > 0 ? ", " : ": ", i, " ", info.name).message());
  }
  return missing;
}

}  // namespace

Result<Settings> settings_from_environment() {
  Settings settings = {
      .vulkan_library = std::getenv("RUSHLIGHT_VULKAN_LIBRARY"),
      .webgpu_library = std::getenv("RUSHLIGHT_WEBGPU_LIBRARY"),
      .cache_folder = std::getenv("RUSHLIGHT_CACHE_DIR"),
      .validates = std::getenv("RUSHLIGHT_VULKAN_VALIDATE") != nullptr,
      .has_default_limits = std::getenv("RUSHLIGHT_WEBGPU_DEFAULT_LIMITS") != nullptr};
  const char* tiles = std::getenv("RUSHLIGHT_TILES");
  if (tiles == nullptr || *tiles == '\0') return settings;
  using enum DeviceClass;
  for (const DeviceClass kind : {kDiscrete, kIntegrated, kSoftware}) {
    if (name_of(kind) == tiles) settings.tiles = kind;
  }
  if (settings.tiles) return settings;
  return Status(ErrorCode::kInvalidArgument,
                "RUSHLIGHT_TILES: expected discrete, integrated or software, found '", tiles, "'");
}

Result<std::unique_ptr<Driver>> open_driver(std::string_view backend, std::string_view device,
                                            const Settings& settings) {
  return unless_out_of_memory([&]() -> Result<std::unique_ptr<Driver>> {
    const auto adapters = adapters_of(backend, settings);
    if (!adapters.ok()) return adapters.status();
    const auto adapter = find_adapter(*adapters, device);
    return adapter.ok() ? (*adapter)->open(settings) : adapter.status();
  });
}

}  // namespace gpu

Result<std::vector<DeviceInfo>> available_devices(std::string_view backend) {
  const auto settings = gpu::settings_from_environment();
  if (!settings.ok()) return settings.status();
  return gpu::unless_out_of_memory([&]() -> Result<std::vector<DeviceInfo>> {
    const auto adapters = gpu::adapters_of(backend, *settings);
    if (!adapters.ok()) return adapters.status();
    std::vector<DeviceInfo> devices(adapters->size());
    std::ranges::transform(*adapters, devices.begin(), &gpu::Adapter::info);
    return devices;
  });
}

}  // namespace rushlight
