// An int8 depthwise convolution, summed in floats. Those are exact here, and multiplying them lane
// by lane is at least as fast as multiplying integers.
#include <algorithm>

#include "runtime/cpu/conv/depthwise_tiles.h"
#include "runtime/cpu/gemm/requantize.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A product of int8s is at most 2^14, and a float holds every whole number up to 2^24.
constexpr int64_t kMaxTapsInFloats = 1024;
// This many channels fill a cache line of the input, and keep a run's accumulators in L1.
constexpr int64_t kMaxChannelsAtOnce = 64;

// One output pixel, as int32s.
void convolve_in_integers(const DepthwiseBlock<int8_t>& block, int64_t x, int64_t first) {
  const Op::Window& window = block.window;
  for_each_vector(block.end - first, [&](int64_t offset, const auto& lanes) {
    const int64_t channel = first + offset;
    const float* weights = block.weights_of(channel);
    Ints sum = {};
    for (int64_t i = 0; i < window.sizes[0]; ++i) {
      const int8_t* const* pixels =
          block.input.pixels + i * block.input.row_stride + x * window.strides[1];
      for (int64_t j = 0; j < window.sizes[1]; ++j, weights += kPanelWidth) {
        sum += to_ints(read_int8(lanes, pixels[j * window.dilations[1]] + channel) * load(weights));
      }
    }
    store_ints(sum, block.out[0] + x * block.out_stride + channel - block.begin);
  });
}

}  // namespace

Step& integer_depthwise_conv2d(const Op::IntegerConv& op, Planner& planner) {
  const int64_t channels = op.out.sizes[1];
  const bool fits_floats = op.window.sizes[0] * op.window.sizes[1] <= kMaxTapsInFloats;
  const auto kernel = fits_floats ? choose_kernel<int8_t>(op.window, op.out.sizes[3])
                                  : DepthwiseKernel<int8_t>{1, 1, convolve_in_integers};

  ScratchLayout& layout = planner.scratch;
  const auto& requantizer = planner.make<Requantizer>(op, layout);
  const auto& sliding = planner.make<SlidingWindow<int8_t>>(
      op, kernel.lines, kernel.pixels, padding_of<int8_t>(op), layout, kernel.spacing);
  const int64_t width = std::min(kMaxChannelsAtOnce, round_up(channels, kPanelWidth));
  const auto sums = layout.add<float>(kernel.lines * sliding.longest_run() * width);
  const int64_t weight_count = packed_element_count(op.weight);
  const auto weight_copy = layout.add<float>(weight_count);

  const auto convolve = [=, &op, &requantizer, &sliding](const PixelRun& run, const auto& input,
                                                         Scratch& scratch) {
    // Each thread widens its own weights, which is faster than fetching them from another core.
    float* const weights = weight_copy.in(scratch);
    if (scratch.needs(0, 0)) {
      for (int64_t i = 0; i < weight_count; i += kLanes)
        store(load_int8(op.weight.as<int8_t>() + i), weights + i);
    }
    DepthwiseBlock<int8_t> block = {.window = op.window,
                                    .input = input,
                                    .weights = weights,
                                    .panel_stride = op.weight.strides[0],
                                    .out_stride = width};
    for (int line = 0; line < input.lines; ++line) {
      block.out[line] = sums.in(scratch) + line * sliding.longest_run() * width;
    }
    for (; block.begin < channels; block.begin = block.end) {
      block.end = std::min(block.begin + width, channels);
      for (int64_t x = 0; x < run.count; x += kernel.pixels) kernel.convolve(block, x, block.begin);
      for (int line = 0; line < input.lines; ++line) {
        requantizer.write({.data = block.out[line],
                           .stride = width,
                           .kind = fits_floats ? AccKind::kWholeFloats : AccKind::kIntegers,
                           .rows = run.count,
                           .channel = block.begin,
                           .columns = block.end - block.begin,
                           .x_scales = op.x_scale.as<float>() + run.batch * op.x_scale.strides[0],
                           .x_zeros = op.x_zero.as<float>() + run.batch * op.x_zero.strides[0]},
                          requantizer.epilogue().pixels(run.batch, run.y + line * input.spacing,
                                                        run.x, block.begin, input.spacing),
                          scratch);
      }
    }
  };
  return sliding.plan(planner, convolve);
}

RUSHLIGHT_END_ISA
