// Buffers, images, and the allocations behind them.
#include "base/arithmetic.h"
#include "runtime/gpu/vulkan/device.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr VkDeviceSize kBlockBytes = VkDeviceSize{16} << 20;

// Vulkan promises a type that is visible and coherent, and lists the types best first.
uint32_t memory_type(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                     Usage usage) {
  constexpr VkMemoryPropertyFlags kShared =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkMemoryPropertyFlags needed = usage == Usage::kDevice ? 0 : kShared;
  const VkMemoryPropertyFlags wanted =
      usage == Usage::kDownload ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT
      : usage == Usage::kUpload ? 0
                                : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  for (const VkMemoryPropertyFlags flags : {needed | wanted, needed}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & flags) == flags)
        return type;
    }
  }
  return 0;
}

VkBufferUsageFlags buffer_usage(Usage usage) {
  if (usage == Usage::kParameters) return VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  return VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
         (usage == Usage::kDevice ? VK_BUFFER_USAGE_STORAGE_BUFFER_BIT : 0);
}

std::string allocating(const Memory& memory) {
  return "allocate " + std::to_string(memory.bytes()) + " bytes";
}

}  // namespace

MemoryBlock::~MemoryBlock() { device.api().vkFreeMemory(device.handle(), handle, nullptr); }

DeviceMemory::~DeviceMemory() {
  device.api().vkDestroyBuffer(device.handle(), buffer, nullptr);
  device.api().vkDestroyImageView(device.handle(), view, nullptr);
  device.api().vkDestroyImage(device.handle(), image, nullptr);
}

// Returns the offset in the block. A block is filled once, and is freed with its last memory.
Result<VkDeviceSize> Device::suballocate(Usage usage, const VkMemoryRequirements& needs,
                                         DeviceMemory& memory) {
  const uint32_t type = memory_type(adapter_.memory, needs.memoryTypeBits, usage);
  const bool shares = usage == Usage::kDevice && needs.size <= kBlockBytes / 8;
  std::weak_ptr<MemoryBlock>& open = open_blocks_[memory.storage() == Storage::kBuffer ? 0 : 1];
  if (std::shared_ptr<MemoryBlock> block = open.lock(); shares && block && block->type == type) {
    const VkDeviceSize offset = round_up(block->used, needs.alignment);
    if (offset + needs.size <= block->size) {
      block->used = offset + needs.size;
      memory.block = std::move(block);
      return offset;
    }
  }
  MemoryBlock& block = *(memory.block = std::make_shared<MemoryBlock>(*this));
  block.type = type;
  block.size = shares ? kBlockBytes : needs.size;
  block.used = needs.size;
  // Asking for more than the heap holds is not an error that a driver has to report.
  const uint32_t heap = adapter_.memory.memoryTypes[type].heapIndex;
  if (block.size > adapter_.memory.memoryHeaps[heap].size)
    return check(VK_ERROR_OUT_OF_DEVICE_MEMORY, allocating(memory));
  const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .allocationSize = block.size,
                                     .memoryTypeIndex = type};
  RUSHLIGHT_TRY(
      check(api().vkAllocateMemory(handle_, &info, nullptr, &block.handle), allocating(memory)));
  if (shares) open = memory.block;
  if (usage != Usage::kDevice) {
    void* mapped = nullptr;
    RUSHLIGHT_TRY(check(api().vkMapMemory(handle_, block.handle, 0, VK_WHOLE_SIZE, 0, &mapped),
                        allocating(memory)));
    block.mapped = static_cast<std::byte*>(mapped);
  }
  return VkDeviceSize{0};
}

Status Device::create_buffer(Usage usage, DeviceMemory& memory) {
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = static_cast<VkDeviceSize>(memory.bytes()),
                                   .usage = buffer_usage(usage)};
  const std::string action = allocating(memory);
  RUSHLIGHT_TRY(check(api().vkCreateBuffer(handle_, &info, nullptr, &memory.buffer), action));
  VkMemoryRequirements needs;
  api().vkGetBufferMemoryRequirements(handle_, memory.buffer, &needs);
  const Result<VkDeviceSize> offset = suballocate(usage, needs, memory);
  if (!offset.ok()) return offset.status();
  return check(api().vkBindBufferMemory(handle_, memory.buffer, memory.block->handle, *offset),
               action);
}

// Every device can sample, store to and copy both formats.
Status Device::create_image(DeviceMemory& memory) {
  const bool has_quads = memory.storage() == Storage::kQuadTexture;
  const VkImageCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
      .imageType = VK_IMAGE_TYPE_2D,
      .format = has_quads ? VK_FORMAT_R32G32B32A32_UINT : VK_FORMAT_R32_UINT,
      .extent = {kTextureWidth, memory.rows(), 1},
      .mipLevels = 1,
      .arrayLayers = memory.layers(),
      .samples = VK_SAMPLE_COUNT_1_BIT,
      .tiling = VK_IMAGE_TILING_OPTIMAL,
      .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
               VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
  const std::string action = allocating(memory);
  RUSHLIGHT_TRY(check(api().vkCreateImage(handle_, &info, nullptr, &memory.image), action));
  VkMemoryRequirements needs;
  api().vkGetImageMemoryRequirements(handle_, memory.image, &needs);
  const Result<VkDeviceSize> offset = suballocate(Usage::kDevice, needs, memory);
  if (!offset.ok()) return offset.status();
  RUSHLIGHT_TRY(
      check(api().vkBindImageMemory(handle_, memory.image, memory.block->handle, *offset), action));
  const VkImageViewCreateInfo view = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                      .image = memory.image,
                                      .viewType = VK_IMAGE_VIEW_TYPE_2D_ARRAY,
                                      .format = info.format,
                                      .subresourceRange = kWholeImage};
  RUSHLIGHT_TRY(check(api().vkCreateImageView(handle_, &view, nullptr, &memory.view), action));
  return to_general_layout(memory.image);
}

void Device::change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from,
                           VkImageLayout to) const {
  const VkImageMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
      .oldLayout = from,
      .newLayout = to,
      .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
      .image = image,
      .subresourceRange = kWholeImage};
  api().vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                             VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, nullptr, 0, nullptr, 1,
                             &barrier);
}

Status Device::to_general_layout(VkImage image) {
  constexpr std::string_view kAction = "prepare a texture";
  const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  RUSHLIGHT_TRY(check(api().vkBeginCommandBuffer(layout_commands_, &begin), kAction));
  change_layout(layout_commands_, image, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);
  RUSHLIGHT_TRY(check(api().vkEndCommandBuffer(layout_commands_), kAction));
  return submit(layout_commands_);
}

Result<std::unique_ptr<Memory>> Device::allocate(Usage usage, Storage storage, int64_t bytes) {
  auto memory = std::make_unique<DeviceMemory>(*this, storage, bytes);
  RUSHLIGHT_TRY(storage == Storage::kBuffer ? create_buffer(usage, *memory)
                                            : create_image(*memory));
  return std::unique_ptr<Memory>(std::move(memory));
}

}  // namespace rushlight::gpu::vulkan
