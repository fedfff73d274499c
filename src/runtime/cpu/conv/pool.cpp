#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/cpu/conv/sliding_window.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Enough independent accumulators to hide the latency of an add or a max.
constexpr int kPixels = 4;

// How many taps along one axis a mean counts for the output at `at`.
int64_t counted_taps(const Op::Pooling& op, int axis, int64_t at, int64_t size) {
  const Op::Window& window = op.window;
  const int64_t begin = op.counts_padding ? -window.pads_before[axis] : 0;
  const int64_t end = op.counts_padding ? size + window.pads_after[axis] : size;
  int64_t count = 0;
  for (int64_t tap = 0; tap < window.sizes[axis]; ++tap) {
    const int64_t position = window.source(axis, at, tap);
    count += position >= begin && position < end ? 1 : 0;
  }
  return count;
}

template <bool kIsMax>
void pool_run(const Op::Pooling& op, const PixelRun& run, const IndirectionBuffer<float> input) {
  const TensorView& x = op.x;
  const TensorView& out = op.out;
  const int64_t height = op.window.sizes[0];
  const int64_t width = op.window.sizes[1];
  const int64_t stride = op.window.strides[1];
  const int64_t dilation = op.window.dilations[1];
  const int64_t out_stride = out.strides[3];
  const int64_t counted_lines = counted_taps(op, 0, run.y, x.sizes[2]);

  for (int64_t first = 0; first < run.count; first += kPixels) {
    float divisors[kPixels] = {};
    for (int pixel = 0; pixel < kPixels && !kIsMax; ++pixel) {
      const int64_t taps = counted_lines * counted_taps(op, 1, run.x + first + pixel, x.sizes[3]);
      divisors[pixel] = static_cast<float>(op.divisor != 0 ? op.divisor : taps);
    }
    const int64_t count = run.count - first;
    float* results = out.as<float>() + run.batch * out.strides[0] + run.y * out.strides[2] +
                     (run.x + first) * out_stride;
    for_each_vector(x.sizes[1], [&](int64_t channel, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      Vec totals[kPixels];
      RUSHLIGHT_UNROLL
      for (Vec& total : totals) total = splat(kIsMax ? -INFINITY : 0);
      for (int64_t i = 0; i < height; ++i) {
        const float* const* pixels = input.pixels + i * input.row_stride + first * stride;
        for (int64_t j = 0; j < width; ++j, pixels += dilation) {
          RUSHLIGHT_UNROLL
          for (int pixel = 0; pixel < kPixels; ++pixel) {
            const Vec value = lanes.read(pixels[pixel * stride] + channel);
            totals[pixel] = kIsMax ? maximum(totals[pixel], value) : totals[pixel] + value;
          }
        }
      }
      RUSHLIGHT_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (pixel >= count) break;
        lanes.write(kIsMax ? totals[pixel] : totals[pixel] / splat(divisors[pixel]),
                    results + pixel * out_stride + channel);
      }
    });
  }
}

template <class T, int kCount>
struct Lanes {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;
};

// The int8 pixels under one window.
struct IntegerWindow {
  const int8_t* const* pixels;
  int64_t row_stride;
  int64_t height;
  int64_t width;
  int64_t dilation;

  // Calls `function(values)` with kCount channels of each pixel.
  template <int kCount, class Function>
  RUSHLIGHT_INLINE void for_each(int64_t channel, const Function& function) const {
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j) {
        typename Lanes<int8_t, kCount>::Type values;
        std::memcpy(&values, pixels[i * row_stride + j * dilation] + channel, kCount);
        function(values);
      }
    }
  }

  template <int kCount>
  RUSHLIGHT_INLINE void write_max(int64_t channel, int8_t* to) const {
    auto max = typename Lanes<int8_t, kCount>::Type{} + INT8_MIN;
    for_each<kCount>(
        channel, [&](auto values) RUSHLIGHT_INLINE_LAMBDA { max = values > max ? values : max; });
    std::memcpy(to, &max, kCount);
  }

  template <int kCount>
  RUSHLIGHT_INLINE void write_mean(int64_t channel, double zero_point, float factor,
                                   float result_zero_point, int8_t* to) const {
    using Shorts = typename Lanes<int16_t, kCount>::Type;
    constexpr int kMaxTapsInInt16 = 256;
    double totals[kCount];  // Exact, for a window of any size.
    std::fill_n(totals, kCount, -zero_point * static_cast<double>(height * width));
    Shorts sums = {};
    const auto carry = [&]() RUSHLIGHT_INLINE_LAMBDA {
      int16_t lanes[kCount];
      std::memcpy(lanes, &sums, sizeof lanes);
      for (int i = 0; i < kCount; ++i) totals[i] += lanes[i];
      sums = Shorts{};
    };
    int count = 0;
    for_each<kCount>(channel, [&](auto values) RUSHLIGHT_INLINE_LAMBDA {
      sums += __builtin_convertvector(values, Shorts);
      if (++count % kMaxTapsInInt16 == 0) carry();
    });
    carry();
    float rounded[std::max(kCount, kLanes)];
    for (int i = 0; i < kCount; ++i) rounded[i] = static_cast<float>(totals[i]);
    write_int8_row(kCount, to, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
      return to_levels(lanes.read(rounded + i), splat(factor), splat(result_zero_point));
    });
  }
};

// Covers the channels with `function<kCount>(first)`. The last piece may overlap the one before.
template <int kCount, class Function>
RUSHLIGHT_INLINE void for_each_piece(int64_t channels, const Function& function) {
  if constexpr (kCount > 1) {
    if (channels < kCount)
      return for_each_piece<(kCount > 16 ? kCount / 2 : 1)>(channels, function);
  }
  for (int64_t first = 0; first < channels; first += kCount) {
    function.template operator()<kCount>(std::min(first, channels - kCount));
  }
}

void pool_integer_run(const Op::Pooling& op, const PixelRun& run,
                      const IndirectionBuffer<int8_t> input) {
  const TensorView& x = op.x;
  const TensorView& out = op.out;
  const int64_t channels = x.sizes[1];
  const int64_t counted_lines = counted_taps(op, 0, run.y, x.sizes[2]);
  IntegerWindow window = {input.pixels, input.row_stride, op.window.sizes[0], op.window.sizes[1],
                          op.window.dilations[1]};
  for (int64_t at = run.x; at < run.x + run.count; ++at, window.pixels += op.window.strides[1]) {
    int8_t* to = out.as<int8_t>() + run.batch * out.strides[0] + run.y * out.strides[2] +
                 at * out.strides[3];
    if (op.combiner == Combiner::kMax) {
      for_each_piece<4 * kLanes>(channels, [&]<int kCount>(int64_t first) RUSHLIGHT_INLINE_LAMBDA {
        window.write_max<kCount>(first, to + first);
      });
      continue;
    }
    const int64_t taps = counted_lines * counted_taps(op, 1, at, x.sizes[3]);
    const float factor =
        static_cast<float>(op.ratio) / static_cast<float>(op.divisor != 0 ? op.divisor : taps);
    for_each_piece<2 * kLanes>(channels, [&]<int kCount>(int64_t first) RUSHLIGHT_INLINE_LAMBDA {
      window.write_mean<kCount>(first, op.zero_point, factor,
                                static_cast<float>(op.result_zero_point), to + first);
    });
  }
}

}  // namespace

Step& integer_pool2d(const Op::IntegerPool& op, Planner& planner) {
  const Padding<int8_t> padding = {
      static_cast<int8_t>(op.combiner == Combiner::kMax ? INT8_MIN : op.zero_point)};
  const auto& sliding = planner.make<SlidingWindow<int8_t>>(op, 1, 1, padding, planner.scratch);
  return sliding.plan(planner, [&op](const PixelRun& run, const IndirectionBuffer<int8_t>& input,
                                     Scratch&) { pool_integer_run(op, run, input); });
}

Step& pool2d(const Op::Pool& op, Planner& planner) {
  const bool is_max = op.combiner == Combiner::kMax;
  const Padding<float> padding = {is_max ? -INFINITY : 0};
  const auto& sliding =
      planner.make<SlidingWindow<float>>(op, 1, kPixels, padding, planner.scratch);
  return sliding.plan(
      planner, [&op, is_max](const PixelRun& run, const IndirectionBuffer<float>& input, Scratch&) {
        (is_max ? pool_run<true> : pool_run<false>)(op, run, input);
      });
}

RUSHLIGHT_END_ISA
