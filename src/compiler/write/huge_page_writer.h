#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "support/atomic_file.h"

namespace rushlight {

/// Buffers a file into whole huge pages. The file must be written mostly from front to back, and
/// end up with no gaps. Linux then caches it in those, so mapping it takes far fewer faults and
/// running it far fewer TLB misses.
class HugePageWriter {
 public:
  explicit HugePageWriter(AtomicFile& file) : file_(file) {}

  void write_at(uint64_t offset, std::span<const std::byte> bytes) {
    const size_t passed = passed_of(offset, bytes.size());
    file_.write_at(offset, bytes.first(passed));
    for (size_t done = passed; done < bytes.size();) {
      while (offset + done >= start_ + kPageBytes) pass_page(kPageBytes);
      const size_t place = offset + done - start_;
      const size_t count = std::min(bytes.size() - done, kPageBytes - place);
      std::memcpy(&page_[place], &bytes[done], count);
      used_ = std::max(used_, place + count);
      done += count;
    }
  }

  /// Only what has been written.
  void read_at(uint64_t offset, std::span<std::byte> bytes) const {
    const size_t passed = passed_of(offset, bytes.size());
    file_.read_at(offset, bytes.first(passed));
    if (passed == bytes.size()) return;
    std::copy_n(page_.data() + (offset + passed - start_), bytes.size() - passed,
                bytes.data() + passed);
  }

  /// Leaves the file `size` bytes long.
  void finish(uint64_t size) {
    pass_page(used_);
    file_.resize(size);
  }

 private:
  static constexpr size_t kPageBytes = size_t{2} << 20;

  // How many of these bytes lie before the buffered page.
  size_t passed_of(uint64_t offset, size_t count) const {
    return offset < start_ ? std::min<uint64_t>(count, start_ - offset) : 0;
  }

  void pass_page(size_t size) {
    file_.write_at(start_, std::span(page_).first(size));
    start_ += size;
    used_ = 0;
  }

  AtomicFile& file_;
  uint64_t start_ = 0;
  size_t used_ = 0;
  std::vector<std::byte> page_ = std::vector<std::byte>(kPageBytes);
};

}  // namespace rushlight
