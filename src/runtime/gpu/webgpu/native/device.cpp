// Opening a device, its failures, and the things that it makes.
#include "runtime/gpu/webgpu/native/device.h"

namespace rushlight::gpu::wgpu {

Status Device::open(void* adapter, const Limits* limits) {
  has_timestamps_ = library_.AdapterHasFeature(adapter, kTimestampFeature) != 0;
  DeviceDescriptor wanted = {
      .feature_count = has_timestamps_ ? 1U : 0U, .features = &kTimestampFeature, .limits = limits};
  wanted.on_loss.context = wanted.on_error.context = this;
  wanted.on_loss.function = [](const void*, uint32_t, Text, void* self, void*) {
    static_cast<Device*>(self)->is_lost_ = true;
  };
  wanted.on_error.function = [](const void*, uint32_t type, Text message, void* self, void*) {
    static_cast<Device*>(self)->fail(type == kOutOfMemoryError
                                         ? Status(ErrorCode::kOutOfMemory, kOutOfDeviceMemory)
                                         : Status(ErrorCode::kUnsupported, message.view()));
  };
  // It answers before it returns.
  const auto receive = [](uint32_t status, void* device, Text message, void* context, void*) {
    auto& self = *static_cast<Device*>(context);
    if (status != kSuccess) return self.fail(Status(ErrorCode::kUnsupported, message.view()));
    self.device_ = {device, self.library_.DeviceRelease};
    self.queue_ = {self.library_.DeviceGetQueue(device), self.library_.QueueRelease};
  };
  library_.AdapterRequestDevice(adapter, &wanted, {.function = receive, .context = this});
  return check("open the GPU");
}

void Device::fail(const Status& failure) {
  if (failure_.ok()) failure_ = failure;
}

Status Device::check(std::string_view action) {
  if (!has_failed()) return {};
  const Status cause = is_lost_ ? Status(ErrorCode::kIo, kDeviceLost) : std::exchange(failure_, {});
  return Status(cause.code(), "cannot ", action, ": ", cause.message());
}

Object Device::create_buffer(uint32_t usage, int64_t bytes) {
  const BufferDescriptor wanted = {.usage = usage, .bytes = static_cast<uint64_t>(bytes)};
  return {library_.DeviceCreateBuffer(device_.get(), &wanted), library_.BufferRelease};
}

Object Device::create_texture(bool has_quads, uint32_t rows, uint32_t layers) {
  const TextureDescriptor wanted = {.size = {kTextureWidth, rows, layers},
                                    .format = has_quads ? kRgba32Uint : kR32Uint};
  return {library_.DeviceCreateTexture(device_.get(), &wanted), library_.TextureRelease};
}

Object Device::create_view(void* texture) {
  if (has_failed()) return webgpu::no_object();
  const ViewDescriptor wanted;
  return {library_.TextureCreateView(texture, &wanted), library_.TextureViewRelease};
}

Object Device::create_pipeline(std::string_view wgsl) {
  const ShaderSource source = {.code = {std::to_address(wgsl.begin()), wgsl.size()}};
  const Head shader = {&source};
  const Object module = {library_.DeviceCreateShaderModule(device_.get(), &shader),
                         library_.ShaderModuleRelease};
  if (has_failed()) return webgpu::no_object();
  const PipelineDescriptor wanted = {.module = module.get()};
  return {library_.DeviceCreateComputePipeline(device_.get(), &wanted),
          library_.ComputePipelineRelease};
}

Object Device::create_bind_group(void* pipeline, std::span<const webgpu::Resource> resources) {
  if (has_failed()) return webgpu::no_object();
  std::vector<BindGroupEntry> entries;
  entries.reserve(resources.size());
  for (const auto& [object, offset, bytes] : resources) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .buffer = bytes > 0 ? object : nullptr,
                       .offset = static_cast<uint64_t>(offset),
                       .bytes = static_cast<uint64_t>(bytes),
                       .view = bytes > 0 ? nullptr : object});
  }
  const Object layout = {library_.ComputePipelineGetBindGroupLayout(pipeline, 0),
                         library_.BindGroupLayoutRelease};
  const BindGroupDescriptor wanted = {{}, layout.get(), entries.size(), entries.data()};
  return {library_.DeviceCreateBindGroup(device_.get(), &wanted), library_.BindGroupRelease};
}

}  // namespace rushlight::gpu::wgpu
