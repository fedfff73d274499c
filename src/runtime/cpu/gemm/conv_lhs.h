// A float convolution as an indirect GEMM, whose rows are the pixels under each window.
#pragma once

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "format/panels.h"
#include "runtime/cpu/gemm/lhs_source.h"
#include "runtime/cpu/simd/image.h"
#include "runtime/cpu/simd/vector.h"
#include "rushlight/platform.h"

RUSHLIGHT_BEGIN_ISA

/// The pixels under the window are read in place, and taps in the padding read zeros. Each tap
/// is a run, unless that would be short and a line of the window is contiguous: then that line is
/// one run, which is copied where it lies partly in the padding.
class WindowRows final : public LhsSource {
 public:
  explicit WindowRows(const Op::Layer& op) : x_(op.x), out_(op.out), window_(op.window) {
    constexpr int64_t kShortRun = 48;
    const int64_t channels = op.weight.sizes[1];
    const bool joins = channels <= kShortRun && op.groups == 1 && window_.dilations[1] == 1 &&
                       x_.strides[3] == channels &&
                       channels % lane_depth(op.weight.layout, op.weight.dtype) == 0;
    taps_in_run_ = joins ? window_.sizes[1] : 1;
    segments = window_.sizes[0] * window_.sizes[1] / taps_in_run_;
    length = channels * taps_in_run_;
  }

  int64_t buffer_size(int64_t rows) const override {
    // At each end of a line, a run can be cut at as many places as it has taps after the first.
    const int64_t lines = rows / out_.sizes[3] + 2;
    const int64_t cut_rows = std::min(rows, lines * 2 * (taps_in_run_ - 1));
    return padding_size() + cut_rows * depth();
  }

  void locate(int64_t first, int64_t count, const float** table, float* buffer) const override {
    const float* const padding = buffer;
    buffer = std::fill_n(buffer, padding_size(), 0.0F);
    for_each_run(out_, first, count, [&](const PixelRun& run, int64_t done) {
      const float** entries = table + done;
      for (int64_t i = 0; i < window_.sizes[0]; ++i) {
        const int64_t y = window_.source(0, run.y, i);
        for (int64_t j = 0; j < window_.sizes[1]; j += taps_in_run_, entries += count) {
          locate_pixels(x_, run.batch, y, window_.source(1, run.x, j), window_.strides[1],
                        run.count, padding, entries);
          if (taps_in_run_ > 1 && y >= 0 && y < x_.sizes[2])
            buffer = copy_cut_runs(run, y, entries, buffer);
        }
      }
    });
  }

 private:
  int64_t padding_size() const {
    const auto is_padded = [&](int axis) {
      return window_.pads_before[axis] > 0 || window_.pads_after[axis] > 0;
    };
    return is_padded(0) || is_padded(1) ? x_.sizes[1] * taps_in_run_ : 0;
  }

  // Points the entries of the runs that cross an edge of input line `y` at padded copies.
  float* copy_cut_runs(const PixelRun& run, int64_t y, const float** entries, float* buffer) const {
    const int64_t channels = x_.sizes[1];
    const int64_t width = x_.sizes[3];
    const float* line = x_.as<float>() + run.batch * x_.strides[0] + y * x_.strides[2];
    const auto copy_if_cut = [&](int64_t n) {
      const int64_t x = window_.source(1, run.x + n, 0);
      const int64_t begin = std::max<int64_t>(x, 0);
      const int64_t end = std::min(x + taps_in_run_, width);
      if (end - begin == taps_in_run_) return false;
      if (begin >= end) return true;
      entries[n] = buffer;
      std::fill_n(buffer, length, 0.0F);
      std::copy(line + begin * channels, line + end * channels, buffer + (begin - x) * channels);
      buffer += length;
      return true;
    };
    int64_t left = 0;
    while (left < run.count && copy_if_cut(left)) ++left;
    for (int64_t right = run.count - 1; right > left && copy_if_cut(right);) --right;
    return buffer;
  }

  const TensorView& x_;
  const TensorView& out_;
  const Op::Window& window_;
  int64_t taps_in_run_;
};

/// With a stem's few channels, a run for each tap would be too short. So the input lines are
/// copied, padded and with their channels interleaved, and each line of a window is one run.
class StemRows final : public LhsSource {
 public:
  explicit StemRows(const Op::Layer& op)
      : x_(op.x),
        out_(op.out),
        window_(op.window),
        depth_(x_.sizes[1]),
        runs_per_line_(window_.dilations[1] == 1 ? 1 : window_.sizes[1]) {
    segments = window_.sizes[0] * runs_per_line_;
    length = window_.sizes[1] / runs_per_line_ * depth_;
  }

  int64_t buffer_size(int64_t rows) const override {
    const int64_t runs = std::min(rows, rows / out_.sizes[3] + 2);
    const int64_t columns = rows * window_.strides[1] + runs * columns_under(window_, 1);
    return window_.sizes[0] * columns * depth_;
  }

  void locate(int64_t first, int64_t count, const float** table, float* buffer) const override {
    const int64_t pixel_stride = window_.strides[1] * depth_;
    for_each_run(out_, first, count, [&](const PixelRun& run, int64_t done) {
      const int64_t columns = columns_under(window_, run.count);
      const float** entries = table + done;
      for (int64_t i = 0; i < window_.sizes[0]; ++i, buffer += columns * depth_) {
        copy_line(run.batch, window_.source(0, run.y, i), window_.source(1, run.x, 0), columns,
                  buffer);
        for (int64_t j = 0; j < runs_per_line_; ++j, entries += count) {
          const float* start = buffer + j * window_.dilations[1] * depth_;
          for (int64_t n = 0, end = run.count; n < end; ++n, start += pixel_stride)
            entries[n] = start;
        }
      }
    });
  }

 private:
  static constexpr int64_t kMinInterleaved = 16;

  // The compiler turns this into shuffles.
  static void interleave_three(const float* __restrict from, int64_t channel_stride, int64_t count,
                               float* __restrict to) {
    for (int64_t i = 0; i < count; ++i) {
      RUSHLIGHT_UNROLL
      for (int c = 0; c < 3; ++c) to[i * 3 + c] = from[c * channel_stride + i];
    }
  }

  // Hardware prefetchers do not follow short pieces of so many lines. These are the pieces that the
  // next line of outputs reads in their place.
  void prefetch_below(const float* pixels, int64_t count) const {
    for (int64_t c = 0; c < x_.sizes[1]; ++c) {
      const int64_t offset = c * x_.strides[1] + window_.strides[0] * x_.strides[2];
      const uintptr_t first = reinterpret_cast<uintptr_t>(pixels) + offset * sizeof(float);
      for (size_t at = 0; at < count * sizeof(float); at += kAlignment) prefetch(first + at);
    }
  }

  void copy_line(int64_t batch, int64_t y, int64_t x, int64_t columns, float* to) const {
    const int64_t channels = x_.sizes[1];
    const int64_t width = y >= 0 && y < x_.sizes[2] ? x_.sizes[3] : 0;
    const int64_t begin = std::clamp<int64_t>(-x, 0, columns);
    const int64_t end = std::clamp(width - x, begin, columns);
    std::fill_n(to, begin * channels, 0.0F);
    std::fill(to + end * channels, to + columns * channels, 0.0F);
    if (begin == end || channels == 0) return;

    const int64_t count = end - begin;
    const int64_t across = x_.strides[3];
    const int64_t deep = x_.strides[1];
    const float* from =
        x_.as<float>() + batch * x_.strides[0] + y * x_.strides[2] + (x + begin) * across;
    to += begin * channels;
    if (across == 1) prefetch_below(from, count);
    if (across == channels && (deep == 1 || channels == 1)) {
      std::memcpy(to, from, count * channels * sizeof(float));
    } else if (across == 1 && channels == 3 && count >= kMinInterleaved) {
      interleave_three(from, deep, count, to);
    } else {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < count; ++i) to[i * channels + c] = from[c * deep + i * across];
      }
    }
  }

  const TensorView& x_;
  const TensorView& out_;
  const Op::Window& window_;
  int64_t depth_;          // Of a copied pixel.
  int64_t runs_per_line_;  // A dilated window's taps are not adjacent.
};

RUSHLIGHT_END_ISA
