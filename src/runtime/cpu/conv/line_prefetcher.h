#pragma once

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/arithmetic.h"
#include "runtime/cpu/simd/image.h"
#include "runtime/cpu/simd/vector.h"
#include "runtime/cpu/step.h"
#include "rushlight/platform.h"

RUSHLIGHT_BEGIN_ISA

/// Memory that is fetched a share at a time during the GEMMs of a block. The transforms would
/// otherwise wait for memory, while the GEMMs leave it idle.
class LinePrefetcher {
 public:
  /// `count` pieces that are `stride` bytes apart. What it has no room for is left out.
  void add(const void* first, int64_t bytes, int64_t count, int64_t stride) {
    if (size_ == std::ssize(lists_) || bytes <= 0 || count <= 0) return;
    if (stride == bytes) bytes *= std::exchange(count, 1);
    const int64_t lines = ceil_div<int64_t>(bytes, kAlignment);
    lists_[size_++] = {reinterpret_cast<uintptr_t>(first), lines, count, stride};
    total_ += lines * count;
  }

  /// These channels of the pixels of `run`, in those of `count` lines from `y` on that exist.
  void add(const TensorView& image, const PixelRun& run, Range channels, int64_t y, int64_t count) {
    constexpr int64_t kSize = sizeof(float);
    const int64_t pixels = std::min(run.count, image.sizes[3] - run.x);
    for (int64_t i = std::max<int64_t>(y, 0); i < std::min(y + count, image.sizes[2]); ++i) {
      if (pixels <= 0) return;
      add(image.as<float>() + run.batch * image.strides[0] + i * image.strides[2] +
              run.x * image.strides[3] + channels.begin,
          channels.size() * kSize, pixels, image.strides[3] * kSize);
    }
  }

  void share_among(int64_t shares) { share_ = ceil_div(total_, shares); }

  RUSHLIGHT_INLINE void fetch_share() {
    for (int64_t wanted = share_; wanted > 0;) {
      if (left_ == 0 && !next_piece()) return;
      const int64_t count = std::min(wanted, left_);
      const uintptr_t end = at_ + count * kAlignment;
      for (uintptr_t at = at_; at != end; at += kAlignment) prefetch(at);
      at_ = end;
      left_ -= count;
      wanted -= count;
    }
  }

 private:
  struct Pieces {
    uintptr_t next;
    int64_t lines;
    int64_t count;
    int64_t stride;
  };

  RUSHLIGHT_INLINE bool next_piece() {
    if (done_ == size_) return false;
    Pieces& pieces = lists_[done_];
    at_ = pieces.next;
    left_ = pieces.lines;
    pieces.next += pieces.stride;
    if (--pieces.count == 0) ++done_;
    return true;
  }

  Pieces lists_[32];
  int64_t size_ = 0, done_ = 0, total_ = 0, share_ = 0;
  uintptr_t at_ = 0;
  int64_t left_ = 0;  // Cache lines of the piece in hand.
};

RUSHLIGHT_END_ISA
