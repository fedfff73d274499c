// The calls of WebGPU that its driver makes. wgpu-native answers them, or else a browser.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "runtime/gpu/driver.h"

namespace rushlight::gpu::webgpu {

/// One of WebGPU's objects. Like them, it is made even if that fails, and is then invalid.
using Object = std::unique_ptr<void, void (*)(void*)>;
inline Object no_object() { return {nullptr, nullptr}; }

/// GPUBufferUsage.
enum BufferUsage : uint32_t {
  kMapRead = 0x1,
  kCopySource = 0x4,
  kCopyTarget = 0x8,
  kUniform = 0x40,
  kStorage = 0x80,
  kQueryResolve = 0x200,
};

/// These start as the specification's defaults.
struct Capacity {
  int64_t buffer_bytes = int64_t{256} << 20;
  int64_t binding_bytes = int64_t{128} << 20;
  int64_t storage_buffers = 8;
  int64_t invocations = 256;
  int64_t shared_bytes = 16'384;
  int64_t groups = 65'535;
};

struct Description {
  DeviceInfo info;
  Capacity capacity;
  bool may_be_lavapipe = false;
  bool is_asynchronous = false;
};

/// A part of a buffer, or if `bytes` is 0, a texture's view.
struct Resource {
  void* object = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct TextureCopy {
  void* buffer = nullptr;
  int64_t offset = 0;
  void* texture = nullptr;
  uint32_t row_bytes = 0;
  Box box;
  bool is_upload = false;
};

class Api {
 public:
  virtual ~Api() = default;

  virtual Object create_buffer(uint32_t usage, int64_t bytes) = 0;
  /// It is kTextureWidth wide, and can be sampled, stored to and copied.
  virtual Object create_texture(bool has_quads, uint32_t rows, uint32_t layers) = 0;
  virtual Object create_view(void* texture) = 0;
  /// Its layout is that of the shader's own variables.
  virtual Object create_pipeline(std::string_view wgsl) = 0;
  virtual Object create_bind_group(void* pipeline, std::span<const Resource> resources) = 0;
  virtual void write_buffer(void* buffer, std::span<const std::byte> bytes) = 0;

  // Commands come between `begin` and `submit`.
  virtual void begin() = 0;
  virtual void copy_buffer(void* from, int64_t from_offset, void* to, int64_t to_offset,
                           int64_t bytes) = 0;
  virtual void copy_texture(const TextureCopy& copy) = 0;
  virtual void clear_buffer(void* buffer, int64_t bytes) = 0;
  virtual void dispatch(void* pipeline, void* bind_group, uint32_t x, uint32_t y) = 0;
  virtual void submit() = 0;
  /// Fills `bytes` from the start of the buffer: at once, or when the owner has waited.
  virtual void read_buffer(void* buffer, std::span<std::byte> bytes) = 0;

  /// Has the next submission set how long each of its dispatches took.
  virtual Status time_dispatches(std::span<double> /*seconds*/) {
    return Status(ErrorCode::kUnsupported, "cannot time steps: the GPU has no timestamps");
  }
  /// The first failure that is known of since this was last asked. `action` completes "cannot".
  virtual Status check(std::string_view /*action*/) { return {}; }
};

std::unique_ptr<Driver> make_driver(std::unique_ptr<Api> api, Description description);

}  // namespace rushlight::gpu::webgpu
