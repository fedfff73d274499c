#include "format/panels.h"
#include "runtime/cpu/simd/finish.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/sweep.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Two output lines share most of their input, if there are registers for the sums of both.
constexpr int kLines = kRegisters >= 32 ? 2 : 1;

// Runs of output pixels, one below the other, with all their channels.
struct Band {
  const Window& window;
  Neighbourhood input;
  const float* weights;
  int64_t panel_stride;
  const float* bias;
  int64_t channels;
  int64_t pixels;
  int64_t out_stride;
  float* out[kLines];
  Finish finish[kLines];

  const float* weights_of(uint64_t channel) const {
    return weights + channel / kPanelWidth * panel_stride + channel % kPanelWidth;
  }
};

// One vector of channels of kPixels adjacent outputs, under any window.
template <int kPixels, class Lanes>
RUSHLIGHT_INLINE void convolve_any(const Band& band, int line, int64_t x, int64_t channel,
                                   const Lanes& lanes) {
  Vec sums[kPixels][1];
  RUSHLIGHT_UNROLL
  for (auto& sum : sums) sum[0] = lanes.read(band.bias + channel);
  const Window& window = band.window;
  const int64_t stride = window.strides[1];
  const float* weights = band.weights_of(channel);
  const float* const* pixels =
      band.input.pixels + line * window.strides[0] * band.input.pitch + x * stride;
  for (int64_t i = 0; i < window.sizes[0]; ++i, pixels += band.input.pitch) {
    for (int64_t j = 0; j < window.sizes[1]; ++j, weights += kPanelWidth) {
      const Vec tap = load(weights);
      const float* const* sources = pixels + j * window.dilations[1];
      RUSHLIGHT_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        accumulate(sums[pixel][0], lanes.read(sources[pixel * stride] + channel), tap);
      }
    }
  }
  finish_and_store(sums, band.pixels - x, lanes, band.finish[line], band.out[line], band.out_stride,
                   x, channel);
}

// The channels from `first` on.
template <int kPixels>
[[gnu::noinline]] void convolve_any(const Band& band, int64_t x, int64_t first) {
  for (int line = 0; line < band.input.lines; ++line) {
    for_each_vector(band.channels - first, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      convolve_any<kPixels>(band, line, x, first + i, lanes);
    });
  }
}

// The same for every line at once, under a known square window: each input is loaded once for all
// the outputs that it feeds.
template <int kPixels, int kSize, int kStride, class Lanes>
RUSHLIGHT_INLINE void convolve_square(const Band& band, int64_t x, int64_t channel,
                                      const Lanes& lanes) {
  Vec sums[kLines][kPixels][1];
  const Vec bias = lanes.read(band.bias + channel);
  RUSHLIGHT_UNROLL
  for (int n = 0; n < kLines * kPixels; ++n) sums[n / kPixels][n % kPixels][0] = bias;

  const float* weights = band.weights_of(channel);
  const float* const* pixels = band.input.pixels + x * kStride;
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
      const Vec value = lanes.read(pixels[column] + channel);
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
    finish_and_store(sums[line], band.pixels - x, lanes, band.finish[line], band.out[line],
                     band.out_stride, x, channel);
  }
}

template <int kPixels, int kSize, int kStride>
void convolve_square(const Band& band, int64_t x, int64_t channel) {
  const int64_t channels = band.channels;
  if constexpr (kHasLaneMasks) {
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

struct Method {
  int64_t lines;
  int64_t pixels;
  void (*convolve)(const Band& band, int64_t x, int64_t first_channel);
};

template <int kPixels>
Method method_for(const Window& window) {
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

}  // namespace

Status depthwise_conv2d(const Call& call) {
  const TensorView& weight = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const ConvAttributes conv = conv_attributes(call);
  // Eight sums fill the multipliers' pipelines. Seven nearly do, and may divide a line better.
  const bool prefers_seven = round_up(out.sizes[3], 7) < round_up(out.sizes[3], 8);
  const Method method = prefers_seven ? method_for<7>(conv.window) : method_for<8>(conv.window);

  ScratchLayout layout;
  const Epilogue epilogue(call, conv.epilogue_sizes, 1, layout);
  const Sweep sweep(call, conv.window, method.lines, method.pixels, 0, layout);
  Workers workers(call, sweep.cycles());
  RUSHLIGHT_TRY(workers.reserve(layout));
  sweep.for_each(workers, [&](const PixelRun& run, const Neighbourhood& input, std::byte* scratch) {
    Band band = {
        conv.window,  input,     weight.as<float>(), weight.strides[0], call.inputs[2].as<float>(),
        out.sizes[1], run.count, out.strides[3]};
    OutputBlock blocks[kLines];
    for (int line = 0; line < input.lines; ++line) {
      blocks[line] = epilogue.pixels(run.batch, run.y + line, run.x, 0);
      band.out[line] = blocks[line].data();
      band.finish[line] = epilogue.finish(blocks[line]);
    }
    for (int64_t x = 0; x < run.count; x += method.pixels) method.convolve(band, x, 0);
    for (int line = 0; line < input.lines; ++line) {
      epilogue.complete(blocks[line], run.count, band.channels, scratch);
    }
  });
  return epilogue.status();
}

RUSHLIGHT_END_ISA
