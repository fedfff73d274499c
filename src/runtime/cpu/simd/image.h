// A batch of images under a sliding window, for the 2-D convolutions and pools.
#pragma once

#include <algorithm>
#include <cstdint>

#include "format/operands.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

/// Output pixels that are side by side in one line.
struct PixelRun {
  int64_t batch;
  int64_t y;
  int64_t x;
  int64_t count;
};

/// Calls `function(run, done)` for the runs that make up `count` pixels of `out`, starting at pixel
/// `first` in row-major order. `done` counts the pixels of the runs before.
template <class Function>
void for_each_run(const TensorView& out, int64_t first, int64_t count, const Function& function) {
  const int64_t height = out.sizes[2];
  const int64_t width = out.sizes[3];
  PixelRun run = {first / width / height, first / width % height, first % width, 0};
  for (int64_t done = 0; done < count; done += run.count, run.x = 0) {
    run.count = std::min(width - run.x, count - done);
    function(run, done);
    if (++run.y == height) run = {run.batch + 1, 0, 0, run.count};
  }
}

/// How many input columns lie between the first and last that `count` adjacent outputs read.
inline int64_t columns_under(const Op::Window& window, int64_t count) {
  return (count - 1) * window.strides[1] + (window.sizes[1] - 1) * window.dilations[1] + 1;
}

/// Points `table` at `count` pixels of line `y`, from column `x` on and `step` columns apart.
/// Those outside the image get `padding` instead.
template <class T>
void locate_pixels(const TensorView& image, int64_t batch, int64_t y, int64_t x, int64_t step,
                   int64_t count, const T* padding, const T** table) {
  int64_t begin = 0;
  int64_t end = y >= 0 && y < image.sizes[2] ? count : 0;
  while (begin < end && x + begin * step < 0) table[begin++] = padding;
  while (end > begin && x + (end - 1) * step >= image.sizes[3]) --end;
  const T* data = image.as<T>();
  const int64_t pixel_stride = step * image.strides[3];
  int64_t offset =
      batch * image.strides[0] + y * image.strides[2] + x * image.strides[3] + begin * pixel_stride;
  for (int64_t i = begin; i < end; ++i, offset += pixel_stride) table[i] = data + offset;
  for (int64_t i = end; i < count; ++i) table[i] = padding;
}

RUSHLIGHT_END_ISA
