#pragma once

#include <iterator>

#include "runtime/cpu/simd/image.h"
#include "runtime/cpu/simd/vector.h"
#include "rushlight/platform.h"

RUSHLIGHT_BEGIN_ISA

/// Lines of images that are fetched a share at a time, between the GEMMs of a block. The transforms
/// would otherwise wait for memory, while the GEMMs leave it idle.
class LinePrefetcher {
 public:
  /// The pixels of `run` in `count` lines from `y` on. More than it has room for are left out.
  void add(const TensorView& image, const PixelRun& run, int64_t y, int64_t count) {
    const int64_t pixel = image.strides[3] * int64_t{sizeof(float)};
    if (pixel <= 0 || image.strides[3] > 2 * image.sizes[1]) return;
    for (; count > 0 && size_ < std::ssize(lines_); --count, ++y) {
      const int64_t offset =
          run.batch * image.strides[0] + y * image.strides[2] + run.x * image.strides[3];
      const uintptr_t begin = reinterpret_cast<uintptr_t>(image.data) + offset * sizeof(float);
      lines_[size_++] = {begin, run.count * pixel};
      total_ += run.count * pixel + kAlignment;
    }
  }

  void fetch_one_of(int64_t shares) {
    for (int64_t left = total_ / shares; left > 0 && next_ < size_; left -= kAlignment) {
      Line& line = lines_[next_];
      prefetch(line.begin);
      line.begin += kAlignment;
      line.bytes -= kAlignment;
      if (line.bytes < 0) ++next_;
    }
  }

 private:
  struct Line {
    uintptr_t begin;
    int64_t bytes;
  };
  Line lines_[32];
  int64_t size_ = 0, next_ = 0, total_ = 0;
};

RUSHLIGHT_END_ISA
