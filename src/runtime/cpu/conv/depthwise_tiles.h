// The register tiles of a float depthwise convolution, and of one whose groups are narrower than a
// vector.
#pragma once

#include "format/panels.h"
#include "runtime/cpu/conv/sliding_window.h"
#include "runtime/cpu/elementwise/post_ops.h"
#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

/// Two output lines share most of their input, so a tile has both if the accumulators fit.
inline constexpr int kLines = kRegisters >= 32 ? 2 : 1;

/// Up to kLines rows of output pixels.
struct DepthwiseBlock {
  const Op::Window& window;
  IndirectionBuffer<float> input;
  const float* weights;
  int64_t panel_stride;
  int64_t channels;
  int64_t out_stride;
  float* out[kLines];
  int64_t pixels;
  const float* bias;
  PostOps post_ops[kLines];
  /// The input and output channels of a group, a power of two.
  int group_width = 1;

  const float* weights_of(uint64_t channel) const {
    return weights + channel / kPanelWidth * panel_stride + channel % kPanelWidth;
  }

  template <int kPixels, class Lanes>
  RUSHLIGHT_INLINE void write(Vec (&acc)[kPixels][1], const Lanes& lanes, int line, int64_t x,
                              int64_t channel) const {
    store_tile(acc, pixels - x, lanes, post_ops[line], out[line], out_stride, x, channel);
  }
};

// One vector of channels of kPixels adjacent outputs, under any window.
template <int kPixels, class Lanes>
RUSHLIGHT_INLINE void convolve_any(const DepthwiseBlock& block, int line, int64_t x,
                                   int64_t channel, const Lanes& lanes) {
  Vec acc[kPixels][1];
  RUSHLIGHT_UNROLL
  for (auto& sum : acc) sum[0] = lanes.read(block.bias + channel);
  const Op::Window& window = block.window;
  const int64_t stride = window.strides[1];
  const float* weights = block.weights_of(channel);
  const float* const* pixels =
      block.input.pixels + line * window.strides[0] * block.input.row_stride + x * stride;
  for (int64_t i = 0; i < window.sizes[0]; ++i, pixels += block.input.row_stride) {
    for (int64_t j = 0; j < window.sizes[1]; ++j, weights += kPanelWidth) {
      const Vec tap = load(weights);
      const float* const* sources =
          pixels + j * (block.input.spacing > 1 ? 1 : window.dilations[1]);
      RUSHLIGHT_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        accumulate(acc[pixel][0], lanes.read(sources[pixel * stride] + channel), tap);
      }
    }
  }
  block.write(acc, lanes, line, x, channel);
}

// The channels from `first` on.
template <int kPixels>
[[gnu::noinline]] void convolve_any(const DepthwiseBlock& block, int64_t x, int64_t first) {
  for (int line = 0; line < block.input.lines; ++line) {
    for_each_vector(block.channels - first, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      convolve_any<kPixels>(block, line, x, first + i, lanes);
    });
  }
}

// A tile walks the channels of many pixels at once, which hardware prefetchers do not follow. So
// each cache line of channels fetches its share of the next tile, in the lines that are new to it.
template <int kPixels, int kSize, int kStride>
RUSHLIGHT_INLINE void prefetch_next_tile(const DepthwiseBlock& block, int64_t x, int64_t channel) {
  constexpr int kColumns = kPixels * kStride;
  constexpr int kShared = kSize - kStride;
  if (channel % kPanelWidth != 0 || block.input.spacing > 1) return;
  const int64_t offset = (block.channels + channel) * kColumns * int64_t{sizeof(float)};
  for (int i = kShared; i < kShared + kLines * kStride; ++i) {
    const float* first = block.input.pixels[i * block.input.row_stride + x * kStride + kShared];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kColumns; ++n)
      prefetch(reinterpret_cast<uintptr_t>(first) + offset + n * kAlignment);
  }
}

// The same as convolve_any for every line at once, under a known square window: each input is
// loaded once for all the outputs that it feeds. If `kIsGrouped`, each input of a group in turn
// fills the group's lanes.
template <int kPixels, int kSize, int kStride, bool kIsGrouped, class Lanes>
RUSHLIGHT_INLINE void convolve_square(const DepthwiseBlock& block, int64_t x, int64_t channel,
                                      const Lanes& lanes) {
  prefetch_next_tile<kPixels, kSize, kStride>(block, x, channel);
  Vec acc[kLines][kPixels][1];
  const Vec bias = lanes.read(block.bias + channel);
  RUSHLIGHT_UNROLL
  for (int n = 0; n < kLines * kPixels; ++n) acc[n / kPixels][n % kPixels][0] = bias;

  const float* weights = block.weights_of(channel);
  const float* const* pixels = block.input.pixels + x * kStride;
  const int depth = kIsGrouped ? block.group_width : 1;
  // Input line i, for the output lines from kFirst up to kEnd.
  const auto add_line = [&]<int kFirst, int kEnd>(int i) RUSHLIGHT_INLINE_LAMBDA {
    for (int k = 0; k < depth; ++k) {
      Vec taps[kLines][kSize];
      RUSHLIGHT_UNROLL
      for (int n = kFirst * kSize; n < kEnd * kSize; ++n) {
        taps[n / kSize][n % kSize] = load(
            weights + (((i - n / kSize * kStride) * kSize + n % kSize) * depth + k) * kPanelWidth);
      }
      RUSHLIGHT_UNROLL
      for (int column = 0; column < (kPixels - 1) * kStride + kSize; ++column) {
        Vec value = lanes.read(pixels[column] + channel);
        if constexpr (kIsGrouped) value = spread_in_groups(value, depth, k);
        RUSHLIGHT_UNROLL
        for (int n = kFirst * kSize; n < kEnd * kSize; ++n) {
          const int start = column - n % kSize;
          if (start < 0 || start % kStride != 0 || start / kStride >= kPixels) continue;
          accumulate(acc[n / kSize][start / kStride][0], value, taps[n / kSize][n % kSize]);
        }
      }
    }
    pixels += block.input.row_stride;
  };
  constexpr int kLag = (kLines - 1) * kStride;
  for (int i = 0; i < kLag; ++i) add_line.template operator()<0, 1>(i);
  for (int i = kLag; i < kSize; ++i) add_line.template operator()<0, kLines>(i);
  for (int i = kSize; i < kSize + kLag; ++i) add_line.template operator()<kLines - 1, kLines>(i);

  RUSHLIGHT_UNROLL
  for (int line = 0; line < kLines; ++line) {
    if (line >= block.input.lines) continue;
    block.write(acc[line], lanes, line, x, channel);
  }
}

template <int kPixels, int kSize, int kStride, bool kIsGrouped = false>
void convolve_square(const DepthwiseBlock& block, int64_t x, int64_t channel) {
  const int64_t channels = block.channels;
  if constexpr (kHasLaneMasks) {
    for (; channel < channels; channel += kLanes) {
      convolve_square<kPixels, kSize, kStride, kIsGrouped>(
          block, x, channel, FirstLanes(std::min<int64_t>(kLanes, channels - channel)));
    }
  } else {
    for (; channel + kLanes <= channels; channel += kLanes) {
      convolve_square<kPixels, kSize, kStride, kIsGrouped>(block, x, channel, AllLanes());
    }
    if (channel < channels) convolve_any<kPixels>(block, x, channel);
  }
}

struct DepthwiseKernel {
  using Function = void (*)(const DepthwiseBlock& block, int64_t x, int64_t first_channel);
  static constexpr int kNarrowPixels = 5;

  int64_t lines;
  int64_t pixels;
  Function convolve;
  /// Unless null, a tile of kNarrowPixels, a few of which end a line with less waste.
  Function convolve_narrow = nullptr;
  /// As SlidingWindow has it.
  int64_t spacing = 1;

  /// How many of a run's first pixels `convolve` should take.
  int64_t wide_part(int64_t count) const {
    // Loading a tile's weights costs about as much as one more pixel.
    const auto cost = [&](int64_t tiles) {
      const int64_t rest = std::max<int64_t>(0, count - tiles * pixels);
      return tiles * (pixels + 1) + ceil_div<int64_t>(rest, kNarrowPixels) * (kNarrowPixels + 1);
    };
    const int64_t all = ceil_div(count, pixels);
    int64_t best = all;
    for (int64_t tiles = all - 1; convolve_narrow && tiles >= std::max<int64_t>(0, all - 3);
         --tiles)
      if (cost(tiles) < cost(best)) best = tiles;
    return best * pixels;
  }
};

template <int kPixels, int kStride>
inline constexpr DepthwiseKernel kGroupedKernel = {
    kLines, kPixels, convolve_square<kPixels, 3, kStride, true>,
    convolve_square<DepthwiseKernel::kNarrowPixels, 3, kStride, true>};

template <int kPixels>
DepthwiseKernel kernel_of_width(const Op::Window& window, int64_t spacing, bool is_grouped) {
  const auto is = [&](int64_t size, int64_t stride) {
    return window.sizes[0] == size && window.sizes[1] == size && window.strides[0] == stride &&
           window.strides[1] == stride && window.dilations[0] == spacing &&
           window.dilations[1] == spacing;
  };
  if constexpr (kHasLaneMasks) {
    if (is_grouped && is(3, 1)) return kGroupedKernel<kPixels, 1>;
    if (is_grouped && is(3, 2)) return kGroupedKernel<kPixels, 2>;
  }
  if (is_grouped) return {};
  if (is(3, 1)) return {kLines, kPixels, convolve_square<kPixels, 3, 1>};
  if (is(3, 2)) return {kLines, kPixels, convolve_square<kPixels, 3, 2>};
  if constexpr (!kHasFewTiles) {
    if (is(5, 1)) return {kLines, kPixels, convolve_square<kPixels, 5, 1>};
    if (is(5, 2)) return {kLines, kPixels, convolve_square<kPixels, 5, 2>};
    if (is(7, 1)) return {kLines, kPixels, convolve_square<kPixels, 7, 1>};
  }
  return {1, kPixels, convolve_any<kPixels>};
}

/// For some windows in groups there is none, and its function is null.
inline DepthwiseKernel choose_kernel(const Op::Window& window, int64_t width,
                                     bool is_grouped = false) {
  // A dilated window is a dense one among the pixels that it spans, if those fill a tile.
  const int64_t dilation = window.dilations[1];
  const bool is_spaced = window.strides[0] == 1 && window.strides[1] == 1 &&
                         window.dilations[0] == dilation && width >= 5 * dilation;
  const int64_t spacing = is_spaced ? dilation : 1;
  width = ceil_div(width, spacing);
  // Eight accumulators hide the FMA latency. Seven nearly do, and may divide a line better.
  const bool prefers_seven = round_up(width, 7) < round_up(width, 8);
  DepthwiseKernel kernel = prefers_seven
                               ? kernel_of_width<kHasFewTiles ? 8 : 7>(window, spacing, is_grouped)
                               : kernel_of_width<8>(window, spacing, is_grouped);
  kernel.spacing = spacing;
  return kernel;
}

RUSHLIGHT_END_ISA
