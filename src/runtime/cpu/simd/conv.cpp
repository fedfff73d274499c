// Direct convolution: a matrix product whose rows are the pixels under each window, read in place.
#include <algorithm>
#include <cstring>

#include "runtime/cpu/simd/image.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/product.h"
#include "runtime/cpu/simd/winograd.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// One run for each tap of the window. Taps in the padding read a pixel of zeros.
class WindowRows final : public RowSource {
 public:
  WindowRows(const Call& call, const ConvAttributes& conv)
      : x_(call.inputs[0]), out_(call.outputs[0]), window_(conv.window) {
    segments = window_.sizes[0] * window_.sizes[1];
    length = call.inputs[1].sizes[1];
    groups = conv.groups;
  }

  int64_t buffer_size(int64_t /*rows*/) const override {
    const auto is_padded = [&](int axis) {
      return window_.pads_before[axis] > 0 || window_.pads_after[axis] > 0;
    };
    return is_padded(0) || is_padded(1) ? x_.sizes[1] : 0;
  }

  void locate(int64_t first, int64_t count, const float** table, float* zeros) const override {
    std::fill_n(zeros, buffer_size(count), 0.0F);
    for_each_run(out_, first, count, [&](const PixelRun& run, int64_t done) {
      const float** entries = table + done;
      for (int64_t i = 0; i < window_.sizes[0]; ++i) {
        for (int64_t j = 0; j < window_.sizes[1]; ++j, entries += count) {
          locate_pixels(x_, run.batch, window_.source(0, run.y, i), window_.source(1, run.x, j),
                        window_.strides[1], run.count, zeros, entries);
        }
      }
    });
  }

 private:
  const TensorView& x_;
  const TensorView& out_;
  Window window_;
};

// With so few channels, a run for each tap would be too short. So the lines under the windows are
// copied out, padded and with their channels interleaved, and each line of a window is one run.
class StemRows final : public RowSource {
 public:
  StemRows(const Call& call, const Window& window)
      : x_(call.inputs[0]),
        out_(call.outputs[0]),
        window_(window),
        runs_per_line_(window.dilations[1] == 1 ? 1 : window.sizes[1]) {
    segments = window.sizes[0] * runs_per_line_;
    length = window.sizes[1] / runs_per_line_ * x_.sizes[1];
  }

  int64_t buffer_size(int64_t rows) const override {
    const int64_t runs = std::min(rows, rows / out_.sizes[3] + 2);
    const int64_t columns = rows * window_.strides[1] + runs * columns_under(window_, 1);
    return window_.sizes[0] * columns * x_.sizes[1];
  }

  void locate(int64_t first, int64_t count, const float** table, float* buffer) const override {
    const int64_t channels = x_.sizes[1];
    const int64_t pitch = window_.strides[1] * channels;
    for_each_run(out_, first, count, [&](const PixelRun& run, int64_t done) {
      const int64_t columns = columns_under(window_, run.count);
      const float** entries = table + done;
      for (int64_t i = 0; i < window_.sizes[0]; ++i, buffer += columns * channels) {
        copy_line(run.batch, window_.source(0, run.y, i), window_.source(1, run.x, 0), columns,
                  buffer);
        for (int64_t j = 0; j < runs_per_line_; ++j, entries += count) {
          const float* start = buffer + j * window_.dilations[1] * channels;
          for (int64_t n = 0, end = run.count; n < end; ++n, start += pitch) entries[n] = start;
        }
      }
    });
  }

 private:
  // The compiler turns this into shuffles.
  template <int kChannels>
  static void interleave(const float* __restrict from, int64_t channel_stride, int64_t count,
                         float* __restrict to) {
    for (int64_t i = 0; i < count; ++i) {
      RUSHLIGHT_UNROLL
      for (int c = 0; c < kChannels; ++c) to[i * kChannels + c] = from[c * channel_stride + i];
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
    if (across == channels && (deep == 1 || channels == 1)) {
      std::memcpy(to, from, count * channels * sizeof(float));
    } else if (across == 1 && channels == 3) {
      interleave<3>(from, deep, count, to);
    } else {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < count; ++i) to[i * channels + c] = from[c * deep + i * across];
      }
    }
  }

  const TensorView& x_;
  const TensorView& out_;
  Window window_;
  int64_t runs_per_line_;  // A dilated window's taps are not adjacent.
};

}  // namespace

Status conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  if (const std::optional<Status> status = try_winograd(call, conv)) return *status;
  return multiply_by_weight(call, WindowRows(call, conv), 1, conv.epilogue_sizes);
}

Status stem_conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  return multiply_by_weight(call, StemRows(call, conv.window), 1, conv.epilogue_sizes);
}

RUSHLIGHT_END_ISA
