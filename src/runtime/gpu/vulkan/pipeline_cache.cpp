// Compiled pipelines on disk: a checksum, then the driver's own bytes. A cache only saves time, so
// nothing here reports a failure.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <unistd.h>

#include "base/checksum.h"
#include "runtime/gpu/vulkan/device.h"

namespace rushlight::gpu::vulkan {
namespace {

using Bytes = std::vector<std::byte>;

// Empty if there is to be no cache.
std::filesystem::path cache_folder() {
  if (const char* chosen = std::getenv("RUSHLIGHT_CACHE_DIR")) return chosen;
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && *base != '\0')
    return std::filesystem::path(base) / "rushlight/pipelines";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".cache/rushlight/pipelines" : "";
}

// Drivers have crashed on damaged caches, so they get only what was written whole.
Bytes read_checked(const std::filesystem::path& path) {
  constexpr uintmax_t kLargest = uintmax_t{1} << 28;
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  uint64_t digest = 0;
  if (error || size <= sizeof(digest) || size > kLargest) return {};
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return {};
  Bytes bytes(size - sizeof(digest));
  const bool is_whole = std::fread(&digest, sizeof(digest), 1, file) == 1 &&
                        std::fread(bytes.data(), bytes.size(), 1, file) == 1;
  std::fclose(file);
  return is_whole && checksum(bytes) == digest ? bytes : Bytes();
}

void write_checked(const std::filesystem::path& path, const Bytes& bytes) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const uint64_t digest = checksum(bytes);
  const bool is_whole = write(file, &digest, sizeof(digest)) == sizeof(digest) &&
                        write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) != 0 || !is_whole || std::rename(draft.c_str(), path.c_str()) != 0)
    std::remove(draft.c_str());
}

}  // namespace

void Device::open_cache(uint64_t key) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return;
  const VkPhysicalDeviceProperties& properties = adapter_.properties;
  key = checksum(std::as_bytes(std::span(properties.pipelineCacheUUID)), key ^ properties.deviceID);
  cache_path_ = folder / (std::to_string(key) + ".bin");
  const Bytes bytes = read_checked(cache_path_);
  cached_bytes_ = bytes.size();
  const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = bytes.size(),
                                          .pInitialData = bytes.data()};
  if (api().vkCreatePipelineCache(handle_, &info, nullptr, &cache_) != VK_SUCCESS)
    cache_ = VK_NULL_HANDLE;
}

void Device::save_cache() {
  size_t size = 0;
  if (cache_ == VK_NULL_HANDLE ||
      api().vkGetPipelineCacheData(handle_, cache_, &size, nullptr) != VK_SUCCESS ||
      size <= cached_bytes_) {
    return;
  }
  Bytes bytes(size);
  if (api().vkGetPipelineCacheData(handle_, cache_, &size, bytes.data()) != VK_SUCCESS) return;
  bytes.resize(size);
  write_checked(cache_path_, bytes);
}

}  // namespace rushlight::gpu::vulkan
