// WebGPU's calls, on wgpu-native.
#pragma once

#include "runtime/gpu/webgpu/api.h"
#include "runtime/gpu/webgpu/native/library.h"

namespace rushlight::gpu::wgpu {

using webgpu::Object;

/// The library reports most failures by a callback, from within the call that failed. It ends the
/// process if it is then handed the invalid result, so once there is a failure, calls do nothing.
class Device final : public webgpu::Api {
 public:
  explicit Device(const Library& library) : library_(library) {}

  /// Call it once, first. With no `limits`, it has the default ones.
  Status open(void* adapter, const Limits* limits);

  Object create_buffer(uint32_t usage, int64_t bytes) override;
  Object create_texture(bool has_quads, uint32_t rows, uint32_t layers) override;
  Object create_view(void* texture) override;
  Object create_pipeline(std::string_view wgsl) override;
  Object create_bind_group(void* pipeline, std::span<const webgpu::Resource> resources) override;
  void write_buffer(void* buffer, std::span<const std::byte> bytes) override;

  void begin() override;
  void copy_buffer(void* from, int64_t from_offset, void* to, int64_t to_offset,
                   int64_t bytes) override;
  void copy_texture(const webgpu::TextureCopy& copy) override;
  void clear_buffer(void* buffer, int64_t bytes) override;
  void dispatch(void* pipeline, void* bind_group, uint32_t x, uint32_t y) override;
  void submit() override;
  void read_buffer(void* buffer, std::span<std::byte> bytes) override;

  Status time_dispatches(std::span<double> seconds) override;
  Status check(std::string_view action) override;

 private:
  /// Those of the next submission.
  struct Timing {
    std::span<double> seconds;
    std::vector<uint64_t> ticks;
    std::vector<Object> query_sets;
    uint32_t used = 0;
  };

  void fail(const Status& failure);
  bool has_failed() const { return is_lost_ || !failure_.ok(); }
  void end_pass();
  Object resolve_timestamps();
  void read_timestamps(void* buffer);

  Library library_;
  // Before the device, whose callbacks set them.
  Status failure_;
  bool is_lost_ = false;
  bool has_timestamps_ = false;
  Object device_ = webgpu::no_object();
  Object queue_ = webgpu::no_object();
  Object encoder_ = webgpu::no_object();
  Object pass_ = webgpu::no_object();
  Timing timing_;
};

}  // namespace rushlight::gpu::wgpu
