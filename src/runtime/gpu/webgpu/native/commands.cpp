// One submission: what goes into it, and what comes back.
#include <cstring>

#include "runtime/gpu/webgpu/native/device.h"

namespace rushlight::gpu::wgpu {
namespace {

// The most that the specification allows.
constexpr uint32_t kQueriesInSet = 4096;
constexpr int64_t kSetBytes = kQueriesInSet * sizeof(uint64_t);

}  // namespace

void Device::write_buffer(void* buffer, std::span<const std::byte> bytes) {
  if (!has_failed()) library_.QueueWriteBuffer(queue_.get(), buffer, 0, bytes.data(), bytes.size());
}

void Device::begin() {
  encoder_ = {library_.DeviceCreateCommandEncoder(device_.get(), nullptr),
              library_.CommandEncoderRelease};
}

void Device::end_pass() {
  if (pass_ != nullptr) library_.ComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

void Device::copy_buffer(void* from, int64_t from_offset, void* to, int64_t to_offset,
                         int64_t bytes) {
  end_pass();
  if (has_failed()) return;
  library_.CommandEncoderCopyBufferToBuffer(encoder_.get(), from, from_offset, to, to_offset,
                                            bytes);
}

void Device::copy_texture(const webgpu::TextureCopy& copy) {
  end_pass();
  if (has_failed()) return;
  const BufferTexels buffer = {static_cast<uint64_t>(copy.offset), copy.row_bytes, copy.box.rows,
                               copy.buffer};
  const TextureTexels texture = {.texture = copy.texture, .origin = {0, 0, copy.box.first_layer}};
  const Triple size = {kTextureWidth, copy.box.rows, copy.box.layers};
  if (copy.is_upload) {
    library_.CommandEncoderCopyBufferToTexture(encoder_.get(), &buffer, &texture, &size);
  } else {
    library_.CommandEncoderCopyTextureToBuffer(encoder_.get(), &texture, &buffer, &size);
  }
}

void Device::clear_buffer(void* buffer, int64_t bytes) {
  end_pass();
  if (!has_failed()) library_.CommandEncoderClearBuffer(encoder_.get(), buffer, 0, bytes);
}

void Device::dispatch(void* pipeline, void* bind_group, uint32_t x, uint32_t y) {
  if (has_failed()) return;
  // Only a whole pass can be timed.
  Timestamps timestamps;
  if (!timing_.seconds.empty()) {
    end_pass();
    const uint32_t query = timing_.used % kQueriesInSet;
    timestamps = {timing_.query_sets[timing_.used / kQueriesInSet].get(), query, query + 1};
    timing_.used += 2;
  }
  if (pass_ == nullptr) {
    const PassDescriptor wanted = {.timestamps =
                                       timestamps.queries != nullptr ? &timestamps : nullptr};
    pass_ = {library_.CommandEncoderBeginComputePass(encoder_.get(), &wanted),
             library_.ComputePassEncoderRelease};
  }
  library_.ComputePassEncoderSetPipeline(pass_.get(), pipeline);
  library_.ComputePassEncoderSetBindGroup(pass_.get(), 0, bind_group, 0, nullptr);
  library_.ComputePassEncoderDispatchWorkgroups(pass_.get(), x, y, 1);
}

void Device::submit() {
  end_pass();
  const Object ticks = resolve_timestamps();
  const Object commands = {library_.CommandEncoderFinish(encoder_.get(), nullptr),
                           library_.CommandBufferRelease};
  encoder_.reset();
  if (!has_failed()) {
    void* const handle = commands.get();
    library_.QueueSubmit(queue_.get(), 1, &handle);
    library_.DevicePoll(device_.get(), 1, nullptr);
    if (ticks != nullptr) read_timestamps(ticks.get());
  }
  timing_ = {};
}

void Device::read_buffer(void* buffer, std::span<std::byte> bytes) {
  if (has_failed()) return;
  bool is_mapped = false;
  const auto receive = [](uint32_t status, Text, void* flag, void*) {
    *static_cast<bool*>(flag) = status == kSuccess;
  };
  library_.BufferMapAsync(buffer, kMapForReading, 0, bytes.size(),
                          {.function = receive, .context = &is_mapped});
  library_.DevicePoll(device_.get(), 1, nullptr);
  if (!is_mapped) return fail(Status(ErrorCode::kIo, "its results could not be read"));
  std::memcpy(bytes.data(), library_.BufferGetConstMappedRange(buffer, 0, bytes.size()),
              bytes.size());
  library_.BufferUnmap(buffer);
}

Status Device::time_dispatches(std::span<double> seconds) {
  if (!has_timestamps_) return Api::time_dispatches(seconds);
  Timing timing = {seconds, std::vector<uint64_t>(2 * seconds.size())};
  const QuerySetDescriptor wanted = {.count = kQueriesInSet};
  while (timing.query_sets.size() * kQueriesInSet < timing.ticks.size()) {
    Object set = {library_.DeviceCreateQuerySet(device_.get(), &wanted), library_.QuerySetRelease};
    timing.query_sets.push_back(std::move(set));
  }
  timing_ = std::move(timing);
  return {};
}

// Returns the buffer that they will be in, if there are any.
Object Device::resolve_timestamps() {
  if (timing_.used == 0) return webgpu::no_object();
  const int64_t bytes = std::ssize(timing_.query_sets) * kSetBytes;
  const Object resolved = create_buffer(webgpu::kQueryResolve | webgpu::kCopySource, bytes);
  Object readable = create_buffer(webgpu::kCopyTarget | webgpu::kMapRead, bytes);
  for (uint32_t first = 0; first < timing_.used && !has_failed(); first += kQueriesInSet) {
    library_.CommandEncoderResolveQuerySet(
        encoder_.get(), timing_.query_sets[first / kQueriesInSet].get(), 0,
        std::min(kQueriesInSet, timing_.used - first), resolved.get(), first * sizeof(uint64_t));
  }
  copy_buffer(resolved.get(), 0, readable.get(), 0, bytes);
  return readable;
}

void Device::read_timestamps(void* buffer) {
  const std::span ticks(timing_.ticks);
  read_buffer(buffer, std::as_writable_bytes(ticks));
  const double period = 1e-9 * library_.QueueGetTimestampPeriod(queue_.get());
  for (size_t i = 0; i < timing_.seconds.size(); ++i)
    timing_.seconds[i] = static_cast<double>(ticks[2 * i + 1] - ticks[2 * i]) * period;
}

}  // namespace rushlight::gpu::wgpu
