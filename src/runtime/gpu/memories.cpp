#include "runtime/gpu/memories.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/index.h"

namespace rushlight::gpu {
namespace {

// Padded elements as the host sees them: the element comes first, as the machine is little-endian.
TensorView padded_like(const TensorView& view, const std::byte* data) {
  TensorView padded = TensorView::dense(data, view.dtype, view.shape());
  for (int dim = 0; dim < view.rank; ++dim)
    padded.strides[dim] *= padded_size_of(view.dtype) / size_of(view.dtype);
  return padded;
}

bool needs_no_padding(const TensorView& view) {
  return size_of(view.dtype) == padded_size_of(view.dtype) && view.is_dense();
}

}  // namespace

int64_t copied_bytes(Storage storage, int64_t bytes) {
  return round_up(bytes, storage == Storage::kBuffer ? 16 : row_bytes(storage));
}

void pad_elements(const TensorView& from, std::byte* to) {
  const auto bytes = static_cast<size_t>(from.element_count() * padded_size_of(from.dtype));
  if (needs_no_padding(from)) {
    std::memcpy(to, from.data, bytes);
    return;
  }
  std::memset(to, 0, bytes);
  copy_elements(from, padded_like(from, to));
}

void unpad_elements(const std::byte* from, const TensorView& to) {
  if (!needs_no_padding(to)) return copy_elements(padded_like(to, from), to);
  std::memcpy(to.data, from, static_cast<size_t>(to.element_count() * size_of(to.dtype)));
}

Status GrowableMemory::reserve(Driver& driver, int64_t bytes, int64_t& allocations) {
  used_bytes_ = bytes;
  if (memory_ != nullptr && bytes <= memory_->bytes()) return {};
  // Shaders count elements in 32 bits.
  const bool is_texture = storage_ != Storage::kBuffer;
  const int64_t most = is_texture ? texture_capacity(storage_)
                                  : std::min(INT32_MAX * int64_t{4}, driver.limits().buffer_bytes);
  if (bytes > most) {
    return Status(ErrorCode::kUnsupported, "expected at most ", most, " bytes in one GPU ",
                  is_texture ? "texture" : "buffer", ", found ", bytes, "; compile with ",
                  is_texture ? "--gpu-storage buffer if it was not, or else " : "",
                  "--backend cpu");
  }
  // A sequence that grows by a token in each call should not allocate in each.
  const int64_t with_headroom = memory_ != nullptr ? std::min(memory_->bytes() / 4 * 5, most) : 1;
  memory_.reset();
  ++allocations;
  auto memory =
      driver.allocate(usage_, storage_, copied_bytes(storage_, std::max(bytes, with_headroom)));
  if (!memory.ok()) return memory.status();
  memory_ = std::move(*memory);
  return {};
}

Status Uploader::write(const Memory& target, std::span<const std::byte> contents,
                       std::optional<DType> padded) {
  // Whole layers of either kind of texture.
  constexpr int64_t kStagingBytes = 2 * layer_bytes(Storage::kQuadTexture);
  int64_t allocations = 0;
  RUSHLIGHT_TRY(staging_.reserve(driver_, kStagingBytes, allocations));
  const int64_t growth = padded ? padded_size_of(*padded) / size_of(*padded) : 1;
  for (int64_t done = 0; done < std::ssize(contents);) {
    const int64_t piece = std::min<int64_t>(std::ssize(contents) - done, kStagingBytes / growth);
    const int64_t bytes = copied_bytes(target.storage(), piece * growth);
    if (used_ + bytes > kStagingBytes) RUSHLIGHT_TRY(finish());
    std::byte* to = staging_.get()->mapped() + used_;
    if (padded) {
      pad_elements(TensorView::dense(&contents[done], *padded, {piece / size_of(*padded)}), to);
    } else {
      std::memcpy(to, &contents[done], static_cast<size_t>(piece));
    }
    list_.add_copy({staging_.get(), used_, bytes}, {&target, done * growth, bytes});
    used_ += round_up(bytes, kOffsetAlignment);
    done += piece;
  }
  return {};
}

Status Uploader::finish() {
  if (list_.commands.empty()) return {};
  if (recording_ == nullptr) {
    auto recording = driver_.new_recording();
    if (!recording.ok()) return recording.status();
    recording_ = std::move(*recording);
  }
  RUSHLIGHT_TRY(recording_->record(list_));
  list_.clear();
  used_ = 0;
  return recording_->run();
}

}  // namespace rushlight::gpu
