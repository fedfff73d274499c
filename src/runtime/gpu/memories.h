// A session's memory on the device, and how elements get there and back.
#pragma once

#include "runtime/gpu/driver.h"

namespace rushlight::gpu {

/// What a copy of `bytes` to or from such a memory really moves.
int64_t copied_bytes(Storage storage, int64_t bytes);

// These pair a view's elements, in row-major order, with a run of padded ones.
void pad_elements(const TensorView& from, std::byte* to);
void unpad_elements(const std::byte* from, const TensorView& to);

/// Device memory that grows on request.
class GrowableMemory {
 public:
  explicit GrowableMemory(Usage usage, Storage storage = Storage::kBuffer)
      : usage_(usage), storage_(storage) {}

  /// Growing discards the contents, and adds one to `allocations`.
  Status reserve(Driver& driver, int64_t bytes, int64_t& allocations);
  void release() { memory_.reset(); }
  /// Null until it has been reserved.
  const Memory* get() const { return memory_.get(); }
  /// What was last asked for, which may be less than it holds.
  int64_t used_bytes() const { return used_bytes_; }

 private:
  Usage usage_;
  Storage storage_;
  int64_t used_bytes_ = 0;
  std::unique_ptr<Memory> memory_;
};

/// Fills memories through a staging buffer of bounded size, in as few submissions as that allows.
class Uploader {
 public:
  explicit Uploader(Driver& driver) : driver_(driver) {}

  /// With `padded`, the contents are elements of that dtype. Without, they are copied as they are.
  Status write(const Memory& target, std::span<const std::byte> contents,
               std::optional<DType> padded = std::nullopt);
  void clear(const Memory& target) { list_.add_clear(target); }
  void copy(const Region& from, const Region& to) { list_.add_copy(from, to); }
  /// Nothing is sure to have been written before this.
  Status finish();

 private:
  Driver& driver_;
  GrowableMemory staging_{Usage::kUpload};
  int64_t used_ = 0;
  CommandList list_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace rushlight::gpu
