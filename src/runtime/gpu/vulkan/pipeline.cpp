// From a shader in the file to a pipeline for one tile.
#include <cstring>

#include "runtime/gpu/vulkan/device.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr std::string_view kAction = "compile a shader";

std::vector<VkDescriptorType> descriptor_types(const schema::Shader& shader) {
  std::vector<VkDescriptorType> types = {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                                         VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
  for (const schema::Binding& binding : span_of(shader.bindings())) {
    const bool is_buffer = static_cast<Storage>(binding.storage()) == Storage::kBuffer;
    types.insert(types.end(), binding.pages(),
                 is_buffer              ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                 : binding.is_written() ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE
                                        : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE);
  }
  return types;
}

Status check_counts(const PhysicalDevice& adapter, const std::vector<VkDescriptorType>& types) {
  const auto at_most = [&](VkDescriptorType type, uint32_t limit, std::string_view what) {
    const int64_t count = std::ranges::count(types, type);
    if (count <= limit) return Status();
    return Status(ErrorCode::kUnsupported, "a shader needs ", count, " ", what, ", and ",
                  adapter.info.name, " allows ", limit, "; try another --gpu-storage");
  };
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  RUSHLIGHT_TRY(at_most(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                        limits.maxPerStageDescriptorStorageBuffers, "storage buffers"));
  RUSHLIGHT_TRY(at_most(VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, limits.maxPerStageDescriptorSampledImages,
                        "textures"));
  return at_most(VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, limits.maxPerStageDescriptorStorageImages,
                 "storage textures");
}

Status create_layouts(ComputePipeline& pipeline) {
  const Device& device = pipeline.device;
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  bindings.reserve(pipeline.bindings.size());
  for (const VkDescriptorType type : pipeline.bindings) {
    bindings.push_back(
        {static_cast<uint32_t>(bindings.size()), type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings.size()),
      .pBindings = bindings.data()};
  RUSHLIGHT_TRY(check(device.api().vkCreateDescriptorSetLayout(device.handle(), &set, nullptr,
                                                               &pipeline.set_layout),
                      kAction));
  const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &pipeline.set_layout};
  return check(
      device.api().vkCreatePipelineLayout(device.handle(), &layout, nullptr, &pipeline.layout),
      kAction);
}

}  // namespace

ComputePipeline::~ComputePipeline() {
  device.api().vkDestroyPipeline(device.handle(), handle, nullptr);
  device.api().vkDestroyPipelineLayout(device.handle(), layout, nullptr);
  device.api().vkDestroyDescriptorSetLayout(device.handle(), set_layout, nullptr);
}

Result<std::unique_ptr<Pipeline>> Device::compile(const schema::Shader& shader, const Tile& tile) {
  constexpr uint32_t kSpirvMagic = 0x07230203;
  std::vector<uint32_t> words(shader.code()->size() / 4);
  if (!words.empty()) std::memcpy(words.data(), shader.code()->data(), 4 * words.size());
  if (words.empty() || words[0] != kSpirvMagic) {
    return Status(ErrorCode::kInvalidFile, "the file is damaged: a shader is not SPIR-V");
  }
  auto pipeline = std::make_unique<ComputePipeline>(*this);
  pipeline->bindings = descriptor_types(shader);
  RUSHLIGHT_TRY(check_counts(adapter_, pipeline->bindings));
  RUSHLIGHT_TRY(create_layouts(*pipeline));

  const VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = 4 * words.size(),
                                           .pCode = words.data()};
  VkShaderModule module = VK_NULL_HANDLE;
  RUSHLIGHT_TRY(check(api().vkCreateShaderModule(handle_, &source, nullptr, &module), kAction));
  std::array<VkSpecializationMapEntry, sizeof(Tile) / 4> entries;
  for (uint32_t i = 0; i < entries.size(); ++i) entries[i] = {i, 4 * i, 4};
  const VkSpecializationInfo constants = {entries.size(), entries.data(), sizeof(tile), &tile};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = pipeline->layout};
  const VkResult result =
      api().vkCreateComputePipelines(handle_, cache_, 1, &info, nullptr, &pipeline->handle);
  api().vkDestroyShaderModule(handle_, module, nullptr);
  RUSHLIGHT_TRY(check(result, kAction));
  RUSHLIGHT_TRY(adapter_.instance->check_messages());
  return std::unique_ptr<Pipeline>(std::move(pipeline));
}

}  // namespace rushlight::gpu::vulkan
