// The register tiles of a depthwise convolution.
#pragma once

#include <type_traits>

#include "format/panels.h"
#include "runtime/cpu/conv/sweep.h"
#include "runtime/cpu/elementwise/finish.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA

/// Two output lines share most of their input, if there are registers for the sums of both.
inline constexpr int kLines = kRegisters >= 32 ? 2 : 1;

/// Runs of output pixels, one below the other, with their channels up to `end`. The input is float
/// or int8, and either way the weights and sums are floats.
template <class T>
struct Band {
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  const Op::Window& window;
  Neighbourhood<T> input;
  const float* weights;
  int64_t panel_stride;
  int64_t begin;  ///< The channel that `out` starts with.
  int64_t end;
  int64_t out_stride;
  float* out[kLines];
  // Sums of int8s need none of these: they are stored as they are, in whole tiles.
  int64_t pixels;
  const float* bias;
  Finish finish[kLines];

  const float* weights_of(uint64_t channel) const {
    return weights + channel / kPanelWidth * panel_stride + channel % kPanelWidth;
  }

  template <class Lanes>
  RUSHLIGHT_INLINE Vec start(const Lanes& lanes, int64_t channel) const {
    return kIsFloat ? lanes.read(bias + channel) : zeros();
  }

  template <class Lanes>
  RUSHLIGHT_INLINE static Vec read(const Lanes& lanes, const T* from) {
    if constexpr (kIsFloat) {
      return lanes.read(from);
    } else {
      return read_int8(lanes, from);
    }
  }

  template <int kPixels, class Lanes>
  RUSHLIGHT_INLINE void write(Vec (&sums)[kPixels][1], const Lanes& lanes, int line, int64_t x,
                              int64_t channel) const {
    if constexpr (kIsFloat) {
      finish_and_store(sums, pixels - x, lanes, finish[line], out[line], out_stride, x,
                       channel - begin);
    } else {
      finish_and_store(sums, kPixels, AllLanes(), {}, out[line], out_stride, x, channel - begin);
    }
  }
};

// One vector of channels of kPixels adjacent outputs, under any window.
template <int kPixels, class T, class Lanes>
RUSHLIGHT_INLINE void convolve_any(const Band<T>& band, int line, int64_t x, int64_t channel,
                                   const Lanes& lanes) {
  Vec sums[kPixels][1];
  RUSHLIGHT_UNROLL
  for (auto& sum : sums) sum[0] = band.start(lanes, channel);
  const Op::Window& window = band.window;
  const int64_t stride = window.strides[1];
  const float* weights = band.weights_of(channel);
  const T* const* pixels =
      band.input.pixels + line * window.strides[0] * band.input.pitch + x * stride;
  for (int64_t i = 0; i < window.sizes[0]; ++i, pixels += band.input.pitch) {
    for (int64_t j = 0; j < window.sizes[1]; ++j, weights += kPanelWidth) {
      const Vec tap = load(weights);
      const T* const* sources = pixels + j * window.dilations[1];
      RUSHLIGHT_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        accumulate(sums[pixel][0], band.read(lanes, sources[pixel * stride] + channel), tap);
      }
    }
  }
  band.write(sums, lanes, line, x, channel);
}

// The channels from `first` on.
template <int kPixels, class T>
[[gnu::noinline]] void convolve_any(const Band<T>& band, int64_t x, int64_t first) {
  for (int line = 0; line < band.input.lines; ++line) {
    for_each_vector(band.end - first, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      convolve_any<kPixels>(band, line, x, first + i, lanes);
    });
  }
}

// The same for every line at once, under a known square window: each input is loaded once for all
// the outputs that it feeds.
template <int kPixels, int kSize, int kStride, class T, class Lanes>
RUSHLIGHT_INLINE void convolve_square(const Band<T>& band, int64_t x, int64_t channel,
                                      const Lanes& lanes) {
  Vec sums[kLines][kPixels][1];
  const Vec bias = band.start(lanes, channel);
  RUSHLIGHT_UNROLL
  for (int n = 0; n < kLines * kPixels; ++n) sums[n / kPixels][n % kPixels][0] = bias;

  const float* weights = band.weights_of(channel);
  const T* const* pixels = band.input.pixels + x * kStride;
  // Input line i, for the output lines from kFirst up to kEnd.
  const auto add_line = [&]<int kFirst, int kEnd>(int i) RUSHLIGHT_INLINE_LAMBDA {
    Vec taps[kLines][kSize];
    RUSHLIGHT_UNROLL
    for (int n = kFirst * kSize; n < kEnd * kSize; ++n) {
      taps[n / kSize][n % kSize] =
          load(weights + ((i - n / kSize * kStride) * kSize + n % kSize) * kPanelWidth);
    }
    RUSHLIGHT_UNROLL
    for (int column = 0; column < (kPixels - 1) * kStride + kSize; ++column) {
      const Vec value = band.read(lanes, pixels[column] + channel);
      RUSHLIGHT_UNROLL
      for (int n = kFirst * kSize; n < kEnd * kSize; ++n) {
        const int start = column - n % kSize;
        if (start < 0 || start % kStride != 0 || start / kStride >= kPixels) continue;
        accumulate(sums[n / kSize][start / kStride][0], value, taps[n / kSize][n % kSize]);
      }
    }
    pixels += band.input.pitch;
  };
  constexpr int kLag = (kLines - 1) * kStride;
  for (int i = 0; i < kLag; ++i) add_line.template operator()<0, 1>(i);
  for (int i = kLag; i < kSize; ++i) add_line.template operator()<0, kLines>(i);
  for (int i = kSize; i < kSize + kLag; ++i) add_line.template operator()<kLines - 1, kLines>(i);

  RUSHLIGHT_UNROLL
  for (int line = 0; line < kLines; ++line) {
    if (line >= band.input.lines) continue;
    band.write(sums[line], lanes, line, x, channel);
  }
}

template <int kPixels, int kSize, int kStride, class T>
void convolve_square(const Band<T>& band, int64_t x, int64_t channel) {
  const int64_t channels = band.end;
  if constexpr (kHasLaneMasks && Band<T>::kIsFloat) {
    for (; channel < channels; channel += kLanes) {
      convolve_square<kPixels, kSize, kStride>(
          band, x, channel, FirstLanes(std::min<int64_t>(kLanes, channels - channel)));
    }
  } else {
    for (; channel + kLanes <= channels; channel += kLanes) {
      convolve_square<kPixels, kSize, kStride>(band, x, channel, AllLanes());
    }
    if (channel < channels) convolve_any<kPixels>(band, x, channel);
  }
}

template <class T>
struct Method {
  int64_t lines;
  int64_t pixels;
  void (*convolve)(const Band<T>& band, int64_t x, int64_t first_channel);
};

template <class T, int kPixels>
Method<T> method_of_width(const Op::Window& window) {
  const auto is = [&](int64_t size, int64_t stride) {
    return window.sizes[0] == size && window.sizes[1] == size && window.strides[0] == stride &&
           window.strides[1] == stride && window.dilations[0] == 1 && window.dilations[1] == 1;
  };
  if (is(3, 1)) return {kLines, kPixels, convolve_square<kPixels, 3, 1>};
  if (is(3, 2)) return {kLines, kPixels, convolve_square<kPixels, 3, 2>};
  if (is(5, 1)) return {kLines, kPixels, convolve_square<kPixels, 5, 1>};
  if (is(5, 2)) return {kLines, kPixels, convolve_square<kPixels, 5, 2>};
  if (is(7, 1)) return {kLines, kPixels, convolve_square<kPixels, 7, 1>};
  return {1, kPixels, convolve_any<kPixels>};
}

template <class T>
Method<T> method_for(const Op::Window& window, int64_t width) {
  // Eight sums fill the multipliers' pipelines. Seven nearly do, and may divide a line better.
  const bool prefers_seven = round_up(width, 7) < round_up(width, 8);
  return prefers_seven ? method_of_width<T, 7>(window) : method_of_width<T, 8>(window);
}

RUSHLIGHT_END_ISA
