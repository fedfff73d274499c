// Compiled pipelines on disk: a checksum, then the driver's own bytes. A cache only saves time, so
// nothing here reports a failure.
#include "base/checksum.h"
#include "os/system.h"
#include "runtime/gpu/vulkan/device.h"

namespace rushlight::gpu::vulkan {
namespace {

using Bytes = std::vector<std::byte>;

// Drivers have crashed on damaged caches, so they get only what was written whole.
Bytes read_checked(const std::filesystem::path& path) {
  constexpr uintmax_t kLargest = uintmax_t{1} << 28;
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  uint64_t digest = 0;
  if (error || size <= sizeof(digest) || size > kLargest) return {};
  const Result<os::File> file = os::File::open(path.c_str());
  Bytes bytes(size - sizeof(digest));
  const bool was_read = file.ok() && file->read_at(sizeof(digest), bytes).ok() &&
                        file->read_at(0, std::as_writable_bytes(std::span(&digest, 1))).ok();
  return was_read && checksum(bytes) == digest ? bytes : Bytes();
}

void write_checked(const std::filesystem::path& path, const Bytes& bytes) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  const uint64_t digest = checksum(bytes);
  os::Draft draft;
  if (draft.create(path.parent_path().c_str(), /*is_private=*/true).ok() &&
      draft.write_at(0, std::as_bytes(std::span(&digest, 1))).ok() &&
      draft.write_at(sizeof(digest), bytes).ok())
    static_cast<void>(draft.rename_to(path.c_str()));
}

}  // namespace

void Device::open_cache(uint64_t key) {
  if (cache_folder_.empty()) return;
  const VkPhysicalDeviceProperties& properties = adapter_.properties;
  key = checksum(std::as_bytes(std::span(properties.pipelineCacheUUID)), key ^ properties.deviceID);
  cache_path_ = cache_folder_ / (std::to_string(key) + ".bin");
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
