#include "format/panels.h"
#include "runtime/cpu/simd/finish.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/sweep.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// One run of output pixels, with all their channels.
struct Line {
  const Window& window;
  Neighbourhood input;
  const float* weights;
  int64_t panel_stride;
  const float* bias;
  int64_t pixels;
  int64_t channels;
  float* out;
  int64_t out_stride;
  Finish finish;
};

// One vector of channels of kPixels adjacent outputs. If the window's width and stride are known
// (kWidth is not 0), each input is loaded once for all the outputs that it feeds.
template <int kPixels, int kWidth, int kStride, class Lanes>
RUSHLIGHT_INLINE void convolve_tile(const Line& line, int64_t x, uint64_t channel,
                                    const Lanes& lanes) {
  Vec sums[kPixels][1];
  const Vec bias = lanes.read(line.bias + channel);
  RUSHLIGHT_UNROLL
  for (auto& sum : sums) sum[0] = bias;

  const int64_t stride = kWidth != 0 ? kStride : line.window.strides[1];
  const float* weights =
      line.weights + channel / kPanelWidth * line.panel_stride + channel % kPanelWidth;
  const float* const* pixels = line.input.pixels + x * stride;
  for (int64_t lines = line.window.sizes[0]; lines > 0; --lines, pixels += line.input.pitch) {
    if constexpr (kWidth != 0) {
      Vec taps[kWidth];
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kWidth; ++j, weights += kPanelWidth) taps[j] = load(weights);
      RUSHLIGHT_UNROLL
      for (int column = 0; column < (kPixels - 1) * kStride + kWidth; ++column) {
        const Vec value = lanes.read(pixels[column] + channel);
        RUSHLIGHT_UNROLL
        for (int j = 0; j < kWidth; ++j) {
          const int pixel = (column - j) / kStride;
          if (column < j || (column - j) % kStride != 0 || pixel >= kPixels) continue;
          sums[pixel][0] = mul_add(value, taps[j], sums[pixel][0]);
        }
      }
    } else {
      for (int64_t j = 0; j < line.window.sizes[1]; ++j, weights += kPanelWidth) {
        const Vec tap = load(weights);
        const float* const* sources = pixels + j * line.window.dilations[1];
        RUSHLIGHT_UNROLL
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          sums[pixel][0] =
              mul_add(lanes.read(sources[pixel * stride] + channel), tap, sums[pixel][0]);
        }
      }
    }
  }
  finish_and_store(sums, line.pixels - x, lanes, line.finish, line.out, line.out_stride, x,
                   channel);
}

template <int kPixels>
[[gnu::noinline]] void convolve_last_channels(const Line& line, int64_t x, int64_t channel) {
  convolve_tile<kPixels, 0, 0>(line, x, channel, FirstLanes(line.channels - channel));
}

template <int kPixels, int kWidth, int kStride>
void convolve_line(const Line& shared) {
  const Line line = shared;  // A copy, which no store can change.
  for (int64_t x = 0; x < line.pixels; x += kPixels) {
    int64_t channel = 0;
    for (; channel + kLanes <= line.channels; channel += kLanes) {
      convolve_tile<kPixels, kWidth, kStride>(line, x, channel, AllLanes());
    }
    if (channel < line.channels) convolve_last_channels<kPixels>(shared, x, channel);
  }
}

template <int kPixels>
auto* line_function(const Window& window) {
  const int64_t stride = window.strides[1];
  switch (window.dilations[1] == 1 && stride <= 2 ? window.sizes[1] : 0) {
    case 3: return stride == 1 ? convolve_line<kPixels, 3, 1> : convolve_line<kPixels, 3, 2>;
    case 5: return stride == 1 ? convolve_line<kPixels, 5, 1> : convolve_line<kPixels, 5, 2>;
    case 7: return stride == 1 ? convolve_line<kPixels, 7, 1> : convolve_line<kPixels, 0, 0>;
    default: return convolve_line<kPixels, 0, 0>;
  }
}

}  // namespace

Status depthwise_conv2d(const Call& call) {
  const TensorView& weight = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const ConvAttributes conv = conv_attributes(call);
  // Eight sums fill the multipliers' pipelines. Seven nearly do, and may divide a line better.
  const int64_t tile = round_up(out.sizes[3], 7) < round_up(out.sizes[3], 8) ? 7 : 8;
  const auto convolve = tile == 7 ? line_function<7>(conv.window) : line_function<8>(conv.window);

  ScratchLayout layout;
  const Epilogue epilogue(call, conv.epilogue_sizes, 1, layout);
  const Sweep sweep(call, conv.window, tile, 0, layout);
  Workers workers(call, sweep.cycles());
  RUSHLIGHT_TRY(workers.reserve(layout));
  sweep.for_each(workers, [&](const PixelRun& run, const Neighbourhood& input, std::byte* scratch) {
    const OutputBlock block = epilogue.pixels(run.batch, run.y, run.x, 0);
    convolve({conv.window, input, weight.as<float>(), weight.strides[0], call.inputs[2].as<float>(),
              run.count, out.sizes[1], block.data(), block.stride(), epilogue.finish(block)});
    epilogue.complete(block, run.count, out.sizes[1], scratch);
  });
  return epilogue.status();
}

RUSHLIGHT_END_ISA
