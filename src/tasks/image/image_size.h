// How large an image may be. docs/images.md states these limits.
#pragma once

#include <cstdint>

#include "support/error.h"

namespace rushlight::tasks {

inline constexpr int64_t kMaxImageSide = 65'535;
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;

inline void check_image_size(int64_t width, int64_t height) {
  if (width < 1 || height < 1) fail("expected an image, found {} x {} pixels", width, height);
  if (width > kMaxImageSide || height > kMaxImageSide || width * height > kMaxImagePixels) {
    fail("expected an image of at most {} pixels and {} on a side, found {} x {}", kMaxImagePixels,
         kMaxImageSide, width, height);
  }
}

}  // namespace rushlight::tasks
