// The part of wgpu-native 27's C interface that the driver uses. No distribution packages its
// header, so the layouts are declared here, and a library of any other version is refused.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "rushlight/status.h"

namespace rushlight::gpu::wgpu {

inline constexpr uint32_t kMajorVersion = 27;

// Values of its enumerations.
inline constexpr uint32_t kSuccess = 1;
inline constexpr uint32_t kDiscreteAdapter = 1, kCpuAdapter = 3;
inline constexpr uint32_t kSpontaneous = 3;
inline constexpr uint32_t kOutOfMemoryError = 3;
inline constexpr uint32_t kTimestampFeature = 3, kTimestampQuery = 2;
inline constexpr uint32_t kWgslSource = 2, kInstanceExtras = 0x30006;
inline constexpr uint32_t kR32Uint = 0x0D, kRgba32Uint = 0x24;
inline constexpr uint32_t kTexture2d = 2, kView2dArray = 3, kAllAspects = 1;
inline constexpr uint64_t kVulkanMetalAndDx12 = 0xD;
inline constexpr uint64_t kCopiedSampledAndStored = 0xF;
inline constexpr uint64_t kMapForReading = 1;

struct Text {
  const char* data = nullptr;
  size_t length = 0;

  std::string_view view() const {
    return data == nullptr ? "" : length == SIZE_MAX ? data : std::string_view(data, length);
  }
};

struct Link {
  const void* next = nullptr;
  uint32_t type = 0;
};

/// How most descriptors start.
struct Head {
  const void* next = nullptr;
  Text label;
};

struct InstanceExtras {
  Link link = {nullptr, kInstanceExtras};
  uint64_t backends = kVulkanMetalAndDx12;
  /// Not 0, which would leave it to the library's build. This only keeps labels from the driver.
  uint64_t flags = 4;
  uint64_t others[16] = {};
};

struct InstanceDescriptor {
  const void* next = nullptr;
  uint64_t capabilities[3] = {};
};

struct AdapterInfo {
  void* next = nullptr;
  Text vendor, architecture, device, description;
  uint32_t backend = 0, type = 0, vendor_id = 0, device_id = 0;
};

struct Limits {
  void* next;
  uint32_t textures_and_groups[11];
  uint32_t storage_buffers;
  uint32_t storage_textures_and_uniforms[2];
  uint64_t uniform_bytes, binding_bytes;
  uint32_t alignments_and_vertex_buffers[3];
  uint64_t buffer_bytes;
  uint32_t rendering[5];
  uint32_t shared_bytes, invocations, group_size[3], groups;
};

template <class... Arguments>
struct Callback {
  const void* next = nullptr;
  uint32_t mode = kSpontaneous;
  void (*function)(Arguments..., Text message, void* context, void* unused) = nullptr;
  void* context = nullptr;
  void* unused = nullptr;
};

struct DeviceDescriptor {
  Head head;
  size_t feature_count = 0;
  const uint32_t* features = nullptr;
  const Limits* limits = nullptr;
  Head queue;
  Callback<const void*, uint32_t> on_loss;
  struct {
    const void* next = nullptr;
    void (*function)(const void* device, uint32_t type, Text, void* context, void*) = nullptr;
    void* context = nullptr;
    void* unused = nullptr;
  } on_error;
};

struct BufferDescriptor {
  Head head;
  uint64_t usage = 0, bytes = 0;
  uint32_t is_mapped = 0;
};

struct Triple {
  uint32_t x = 0, y = 0, z = 0;
};

struct TextureDescriptor {
  Head head;
  uint64_t usage = kCopiedSampledAndStored;
  uint32_t dimension = kTexture2d;
  Triple size;
  uint32_t format = 0, levels = 1, samples = 1;
  size_t view_format_count = 0;
  const uint32_t* view_formats = nullptr;
};

struct ViewDescriptor {
  Head head;
  uint32_t format = 0, dimension = kView2dArray;
  uint32_t first_level = 0, levels = 1, first_layer = 0, layers = UINT32_MAX;
  uint32_t aspect = kAllAspects;
  uint64_t usage = 0;
};

struct ShaderSource {
  Link link = {nullptr, kWgslSource};
  Text code;
};

struct PipelineDescriptor {
  Head head;
  void* layout = nullptr;
  const void* stage_next = nullptr;
  void* module = nullptr;
  Text entry_point = {"main", 4};
  size_t constant_count = 0;
  const void* constants = nullptr;
};

struct BindGroupEntry {
  const void* next = nullptr;
  uint32_t binding = 0;
  void* buffer = nullptr;
  uint64_t offset = 0, bytes = 0;
  void* sampler = nullptr;
  void* view = nullptr;
};

struct BindGroupDescriptor {
  Head head;
  void* layout = nullptr;
  size_t count = 0;
  const BindGroupEntry* entries = nullptr;
};

struct Timestamps {
  void* queries = nullptr;
  uint32_t before = 0, after = 0;
};

struct PassDescriptor {
  Head head;
  const Timestamps* timestamps = nullptr;
};

struct QuerySetDescriptor {
  Head head;
  uint32_t type = kTimestampQuery, count = 0;
};

struct BufferTexels {
  uint64_t offset = 0;
  uint32_t row_bytes = 0, rows = 0;
  void* buffer = nullptr;
};

struct TextureTexels {
  void* texture = nullptr;
  uint32_t level = 0;
  Triple origin;
  uint32_t aspect = kAllAspects;
};

// Each function's name without "wgpu", its result, and its parameters. Any object is a void*.
#define RUSHLIGHT_WGPU_FUNCTIONS(X)                                                            \
  X(AdapterGetInfo, uint32_t, void*, AdapterInfo*)                                             \
  X(AdapterGetLimits, uint32_t, void*, Limits*)                                                \
  X(AdapterHasFeature, uint32_t, void*, uint32_t)                                              \
  X(AdapterInfoFreeMembers, void, AdapterInfo)                                                 \
  X(AdapterRelease, void, void*)                                                               \
  X(AdapterRequestDevice, uint64_t, void*, const DeviceDescriptor*, Callback<uint32_t, void*>) \
  X(BindGroupLayoutRelease, void, void*)                                                       \
  X(BindGroupRelease, void, void*)                                                             \
  X(BufferGetConstMappedRange, const void*, void*, size_t, size_t)                             \
  X(BufferMapAsync, uint64_t, void*, uint64_t, size_t, size_t, Callback<uint32_t>)             \
  X(BufferRelease, void, void*)                                                                \
  X(BufferUnmap, void, void*)                                                                  \
  X(CommandBufferRelease, void, void*)                                                         \
  X(CommandEncoderBeginComputePass, void*, void*, const PassDescriptor*)                       \
  X(CommandEncoderClearBuffer, void, void*, void*, uint64_t, uint64_t)                         \
  X(CommandEncoderCopyBufferToBuffer, void, void*, void*, uint64_t, void*, uint64_t, uint64_t) \
  X(CommandEncoderCopyBufferToTexture, void, void*, const BufferTexels*, const TextureTexels*, \
    const Triple*)                                                                             \
  X(CommandEncoderCopyTextureToBuffer, void, void*, const TextureTexels*, const BufferTexels*, \
    const Triple*)                                                                             \
  X(CommandEncoderFinish, void*, void*, const Head*)                                           \
  X(CommandEncoderRelease, void, void*)                                                        \
  X(CommandEncoderResolveQuerySet, void, void*, void*, uint32_t, uint32_t, void*, uint64_t)    \
  X(ComputePassEncoderDispatchWorkgroups, void, void*, uint32_t, uint32_t, uint32_t)           \
  X(ComputePassEncoderEnd, void, void*)                                                        \
  X(ComputePassEncoderRelease, void, void*)                                                    \
  X(ComputePassEncoderSetBindGroup, void, void*, uint32_t, void*, size_t, const uint32_t*)     \
  X(ComputePassEncoderSetPipeline, void, void*, void*)                                         \
  X(ComputePipelineGetBindGroupLayout, void*, void*, uint32_t)                                 \
  X(ComputePipelineRelease, void, void*)                                                       \
  X(CreateInstance, void*, const InstanceDescriptor*)                                          \
  X(DeviceCreateBindGroup, void*, void*, const BindGroupDescriptor*)                           \
  X(DeviceCreateBuffer, void*, void*, const BufferDescriptor*)                                 \
  X(DeviceCreateCommandEncoder, void*, void*, const Head*)                                     \
  X(DeviceCreateComputePipeline, void*, void*, const PipelineDescriptor*)                      \
  X(DeviceCreateQuerySet, void*, void*, const QuerySetDescriptor*)                             \
  X(DeviceCreateShaderModule, void*, void*, const Head*)                                       \
  X(DeviceCreateTexture, void*, void*, const TextureDescriptor*)                               \
  X(DeviceGetQueue, void*, void*)                                                              \
  X(DevicePoll, uint32_t, void*, uint32_t, const void*)                                        \
  X(DeviceRelease, void, void*)                                                                \
  X(InstanceEnumerateAdapters, size_t, void*, const void*, void**)                             \
  X(InstanceRelease, void, void*)                                                              \
  X(QuerySetRelease, void, void*)                                                              \
  X(QueueGetTimestampPeriod, float, void*)                                                     \
  X(QueueRelease, void, void*)                                                                 \
  X(QueueSubmit, void, void*, size_t, void* const*)                                            \
  X(QueueWriteBuffer, void, void*, void*, uint64_t, const void*, size_t)                       \
  X(ShaderModuleRelease, void, void*)                                                          \
  X(TextureCreateView, void*, void*, const ViewDescriptor*)                                    \
  X(TextureRelease, void, void*)                                                               \
  X(TextureViewRelease, void, void*)

struct Library {
#define RUSHLIGHT_POINTER(name, result, ...) result (*name)(__VA_ARGS__) = nullptr;  // NOLINT
  RUSHLIGHT_WGPU_FUNCTIONS(RUSHLIGHT_POINTER)
#undef RUSHLIGHT_POINTER
};

/// Opens the one that is `named`, or if that is null, the system's. It stays open.
Result<Library> open_library(const char* named);

}  // namespace rushlight::gpu::wgpu
