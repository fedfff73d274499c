// A command list as a command buffer, with its descriptor sets and timestamps.
#include "runtime/gpu/vulkan/device.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr std::string_view kAction = "record commands for the GPU";
constexpr VkImageLayout kWrittenLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;

const DeviceMemory& memory_of(const Region& region) {
  return static_cast<const DeviceMemory&>(*region.memory);
}

// Returns how many it set.
uint32_t image_copies(const Region& image, int64_t buffer_offset,
                      std::array<VkBufferImageCopy, 2>& copies) {
  uint32_t count = 0;
  for_each_box(image, [&](const Box& box) {
    copies[count++] = {
        .bufferOffset = static_cast<VkDeviceSize>(buffer_offset + box.start),
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, box.first_layer, box.layers},
        .imageExtent = {kTextureWidth, box.rows, 1}};
  });
  return count;
}

class CommandBuffer final : public Recording {
 public:
  CommandBuffer(Device& device, VkCommandBuffer commands)
      : device_(device), api_(device.api()), commands_(commands) {}
  CommandBuffer(const CommandBuffer&) = delete;
  CommandBuffer& operator=(const CommandBuffer&) = delete;

  ~CommandBuffer() override {
    device_.release(commands_);
    api_.vkDestroyDescriptorPool(device_.handle(), descriptors_, nullptr);
    api_.vkDestroyQueryPool(device_.handle(), queries_, nullptr);
  }

  Status record(const CommandList& list) override {
    ticks_.resize(list.is_timed ? list.commands.size() + 1 : 0);
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    RUSHLIGHT_TRY(check(api_.vkBeginCommandBuffer(commands_, &begin), kAction));
    // It is ended whatever happens, since only then can it be begun again.
    const Status added = add_all(list);
    const VkResult ended = api_.vkEndCommandBuffer(commands_);
    return added.ok() ? check(ended, kAction) : added;
  }

  Status run() override {
    RUSHLIGHT_TRY(device_.submit(commands_));
    if (ticks_.empty()) return {};
    return check(api_.vkGetQueryPoolResults(device_.handle(), queries_, 0,
                                            static_cast<uint32_t>(ticks_.size()), 8 * ticks_.size(),
                                            ticks_.data(), 8,
                                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                 "read the GPU's timestamps");
  }

  double seconds(size_t command) const override {
    const PhysicalDevice& adapter = device_.adapter();
    const uint64_t mask = ~uint64_t{0} >> (64 - adapter.timestamp_bits);
    return static_cast<double>((ticks_[command + 1] - ticks_[command]) & mask) * 1e-9 *
           adapter.properties.limits.timestampPeriod;
  }

 private:
  Status add_all(const CommandList& list) {
    RUSHLIGHT_TRY(reserve_descriptors(list));
    RUSHLIGHT_TRY(reserve_queries(ticks_.size()));
    uint32_t query = 0;
    const auto write_timestamp = [&] {
      if (!list.is_timed) return;
      api_.vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, query++);
    };
    write_timestamp();
    VkPipelineStageFlags before = 0;
    for (const Command& command : list.commands) {
      const Region* regions = &list.regions[command.first_region];
      const VkPipelineStageFlags stage =
          command.kind == Command::Kind::kDispatch ? kShaders : kTransfers;
      // A run of one kind of command starts after everything, earlier submissions included.
      barrier(stage == before ? stage : kShaders | kTransfers, stage);
      before = stage;
      if (command.kind == Command::Kind::kDispatch) RUSHLIGHT_TRY(dispatch(command, regions));
      if (command.kind == Command::Kind::kCopy) copy(regions[0], regions[1]);
      if (command.kind == Command::Kind::kClear) clear(memory_of(regions[0]));
      write_timestamp();
    }
    barrier(kTransfers, VK_PIPELINE_STAGE_HOST_BIT);
    return {};
  }

  static constexpr VkPipelineStageFlags kShaders = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  static constexpr VkPipelineStageFlags kTransfers = VK_PIPELINE_STAGE_TRANSFER_BIT;

  static VkAccessFlags accesses(VkPipelineStageFlags stages) {
    VkAccessFlags flags = 0;
    if ((stages & kShaders) != 0) flags |= VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;
    if ((stages & kTransfers) != 0)
      flags |= VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    if ((stages & VK_PIPELINE_STAGE_HOST_BIT) != 0) flags |= VK_ACCESS_HOST_READ_BIT;
    return flags;
  }

  void barrier(VkPipelineStageFlags from, VkPipelineStageFlags to) {
    const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, accesses(from),
                                    accesses(to)};
    api_.vkCmdPipelineBarrier(commands_, from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
  }

  Status reserve_descriptors(const CommandList& list) {
    // Each command has a region, so this bounds the sets and each type of descriptor.
    const auto count = static_cast<uint32_t>(list.regions.size());
    if (count <= descriptor_count_) {
      return check(api_.vkResetDescriptorPool(device_.handle(), descriptors_, 0), kAction);
    }
    api_.vkDestroyDescriptorPool(device_.handle(), std::exchange(descriptors_, {}), nullptr);
    descriptor_count_ = 0;
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, count},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count},
                                          {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, count},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, count}};
    const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = count,
                                             .poolSizeCount = std::size(sizes),
                                             .pPoolSizes = sizes};
    RUSHLIGHT_TRY(check(
        api_.vkCreateDescriptorPool(device_.handle(), &info, nullptr, &descriptors_), kAction));
    descriptor_count_ = count;
    return {};
  }

  Status reserve_queries(size_t count) {
    api_.vkDestroyQueryPool(device_.handle(), std::exchange(queries_, {}), nullptr);
    if (count == 0) return {};
    if (device_.adapter().timestamp_bits == 0) {
      return Status(ErrorCode::kUnsupported, "cannot time steps: ", device_.info().name,
                    " has no timestamps");
    }
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = static_cast<uint32_t>(count)};
    RUSHLIGHT_TRY(
        check(api_.vkCreateQueryPool(device_.handle(), &info, nullptr, &queries_), kAction));
    api_.vkCmdResetQueryPool(commands_, queries_, 0, info.queryCount);
    return {};
  }

  Status dispatch(const Command& command, const Region* regions) {
    const auto& pipeline = static_cast<const ComputePipeline&>(*command.pipeline);
    const VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = descriptors_,
        .descriptorSetCount = 1,
        .pSetLayouts = &pipeline.set_layout};
    VkDescriptorSet set = VK_NULL_HANDLE;
    RUSHLIGHT_TRY(check(api_.vkAllocateDescriptorSets(device_.handle(), &info, &set), kAction));
    for (uint32_t i = 0; i < pipeline.bindings.size(); ++i) {
      const DeviceMemory& memory = memory_of(regions[i]);
      const VkDescriptorBufferInfo buffer = {memory.buffer,
                                             static_cast<VkDeviceSize>(regions[i].offset),
                                             static_cast<VkDeviceSize>(regions[i].bytes)};
      const VkDescriptorImageInfo image = {VK_NULL_HANDLE, memory.view, VK_IMAGE_LAYOUT_GENERAL};
      const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                          .dstSet = set,
                                          .dstBinding = i,
                                          .descriptorCount = 1,
                                          .descriptorType = pipeline.bindings[i],
                                          .pImageInfo = &image,
                                          .pBufferInfo = &buffer};
      api_.vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
    }
    api_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    api_.vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1,
                                 &set, 0, nullptr);
    api_.vkCmdDispatch(commands_, command.groups_x, command.groups_y, 1);
    return {};
  }

  void in_layout(const DeviceMemory& memory, VkImageLayout layout, const auto& transfer) {
    device_.change_layout(commands_, memory.image, VK_IMAGE_LAYOUT_GENERAL, layout);
    transfer();
    device_.change_layout(commands_, memory.image, layout, VK_IMAGE_LAYOUT_GENERAL);
  }

  void copy(const Region& from, const Region& to) {
    const DeviceMemory& source = memory_of(from);
    const DeviceMemory& target = memory_of(to);
    std::array<VkBufferImageCopy, 2> copies;
    if (source.image != VK_NULL_HANDLE) {
      const uint32_t count = image_copies(from, to.offset, copies);
      constexpr VkImageLayout kLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
      in_layout(source, kLayout, [&] {
        api_.vkCmdCopyImageToBuffer(commands_, source.image, kLayout, target.buffer, count,
                                    copies.data());
      });
    } else if (target.image != VK_NULL_HANDLE) {
      const uint32_t count = image_copies(to, from.offset, copies);
      in_layout(target, kWrittenLayout, [&] {
        api_.vkCmdCopyBufferToImage(commands_, source.buffer, target.image, kWrittenLayout, count,
                                    copies.data());
      });
    } else {
      const VkBufferCopy region = {static_cast<VkDeviceSize>(from.offset),
                                   static_cast<VkDeviceSize>(to.offset),
                                   static_cast<VkDeviceSize>(from.bytes)};
      api_.vkCmdCopyBuffer(commands_, source.buffer, target.buffer, 1, &region);
    }
  }

  void clear(const DeviceMemory& memory) {
    if (memory.image == VK_NULL_HANDLE)
      return api_.vkCmdFillBuffer(commands_, memory.buffer, 0, VK_WHOLE_SIZE, 0);
    const VkClearColorValue zeros = {};
    in_layout(memory, kWrittenLayout, [&] {
      api_.vkCmdClearColorImage(commands_, memory.image, kWrittenLayout, &zeros, 1, &kWholeImage);
    });
  }

  Device& device_;
  const Api& api_;
  VkCommandBuffer commands_;
  VkDescriptorPool descriptors_ = VK_NULL_HANDLE;
  uint32_t descriptor_count_ = 0;
  VkQueryPool queries_ = VK_NULL_HANDLE;
  std::vector<uint64_t> ticks_;
};

}  // namespace

Result<std::unique_ptr<Recording>> Device::new_recording() {
  const auto commands = new_command_buffer();
  if (!commands.ok()) return commands.status();
  return std::unique_ptr<Recording>(std::make_unique<CommandBuffer>(*this, *commands));
}

}  // namespace rushlight::gpu::vulkan
