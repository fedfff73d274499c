// A Vulkan device, and the things that it makes.
#pragma once

#include <filesystem>

#include "runtime/gpu/driver.h"
#include "runtime/gpu/vulkan/instance.h"

namespace rushlight::gpu::vulkan {

class Device;

/// One of Vulkan's allocations. A device may allow only 4,096, so small memories share them.
struct MemoryBlock {
  explicit MemoryBlock(const Device& owner) : device(owner) {}
  MemoryBlock(const MemoryBlock&) = delete;
  MemoryBlock& operator=(const MemoryBlock&) = delete;
  ~MemoryBlock();

  const Device& device;
  VkDeviceMemory handle = VK_NULL_HANDLE;
  uint32_t type = 0;
  VkDeviceSize size = 0;
  VkDeviceSize used = 0;
  std::byte* mapped = nullptr;
};

/// A buffer, or an image that is in the general layout between commands.
class DeviceMemory final : public Memory {
 public:
  DeviceMemory(const Device& owner, Storage storage, int64_t bytes)
      : Memory(storage, bytes), device(owner) {}
  ~DeviceMemory() override;

  std::byte* mapped() const override { return block->mapped; }

  const Device& device;
  std::shared_ptr<MemoryBlock> block;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkImage image = VK_NULL_HANDLE;
  VkImageView view = VK_NULL_HANDLE;
};

inline constexpr VkImageSubresourceRange kWholeImage = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0,
                                                        VK_REMAINING_ARRAY_LAYERS};

class ComputePipeline final : public Pipeline {
 public:
  explicit ComputePipeline(const Device& owner) : device(owner) {}
  ComputePipeline(const ComputePipeline&) = delete;
  ComputePipeline& operator=(const ComputePipeline&) = delete;
  ~ComputePipeline() override;

  const Device& device;
  std::vector<VkDescriptorType> bindings;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  VkPipeline handle = VK_NULL_HANDLE;
};

class Device final : public Driver {
 public:
  Device(PhysicalDevice adapter, const Settings& settings);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device() override;

  /// Call it once, first.
  Status open();

  const DeviceInfo& info() const override { return adapter_.info; }
  const Limits& limits() const override { return limits_; }
  Result<std::unique_ptr<Memory>> allocate(Usage usage, Storage storage, int64_t bytes) override;
  Result<std::unique_ptr<Pipeline>> compile(const schema::Shader& shader,
                                            const Tile& tile) override;
  Result<std::unique_ptr<Recording>> new_recording() override;
  void open_cache(uint64_t key) override;
  void save_cache() override;

  const Api& api() const { return adapter_.instance->api(); }
  VkDevice handle() const { return handle_; }
  const PhysicalDevice& adapter() const { return adapter_; }
  Result<VkCommandBuffer> new_command_buffer() const;
  void release(VkCommandBuffer commands) const;
  /// Adds a barrier, which waits for all earlier commands and holds up all later ones.
  void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from,
                     VkImageLayout to) const;
  /// Returns when the commands have run.
  Status submit(VkCommandBuffer commands);

 private:
  // memory.cpp
  Status create_buffer(Usage usage, DeviceMemory& memory);
  Status create_image(DeviceMemory& memory);
  Status to_general_layout(VkImage image);
  Result<VkDeviceSize> suballocate(Usage usage, const VkMemoryRequirements& needs,
                                   DeviceMemory& memory);

  PhysicalDevice adapter_;
  Limits limits_;
  VkDevice handle_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool command_pool_ = VK_NULL_HANDLE;
  VkCommandBuffer layout_commands_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  Status lost_;
  /// For buffers and for images, which must not be neighbours.
  std::array<std::weak_ptr<MemoryBlock>, 2> open_blocks_;

  VkPipelineCache cache_ = VK_NULL_HANDLE;
  std::filesystem::path cache_folder_;  // Empty if there is to be no cache.
  std::filesystem::path cache_path_;
  size_t cached_bytes_ = 0;
};

}  // namespace rushlight::gpu::vulkan
