#include <cmath>

#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/sweep.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Enough independent totals to hide the latency of joining them.
constexpr int kPixels = 4;

// How many taps along one axis a mean counts for the output at `at`.
int64_t counted_taps(const PoolAttributes& pool, int axis, int64_t at, int64_t size) {
  const Window& window = pool.window;
  const int64_t begin = pool.counts_padding ? -window.pads_before[axis] : 0;
  const int64_t end = pool.counts_padding ? size + window.pads_after[axis] : size;
  int64_t count = 0;
  for (int64_t tap = 0; tap < window.sizes[axis]; ++tap) {
    const int64_t position = window.source(axis, at, tap);
    count += position >= begin && position < end ? 1 : 0;
  }
  return count;
}

template <bool kIsMax>
void pool_run(const Call& call, const PoolAttributes& pool, const PixelRun& run,
              const Neighbourhood<float> input) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const int64_t height = pool.window.sizes[0];
  const int64_t width = pool.window.sizes[1];
  const int64_t stride = pool.window.strides[1];
  const int64_t dilation = pool.window.dilations[1];
  const int64_t out_stride = out.strides[3];
  const int64_t counted_lines = counted_taps(pool, 0, run.y, x.sizes[2]);

  for (int64_t first = 0; first < run.count; first += kPixels) {
    float divisors[kPixels] = {};
    for (int pixel = 0; pixel < kPixels && !kIsMax; ++pixel) {
      const int64_t taps = counted_lines * counted_taps(pool, 1, run.x + first + pixel, x.sizes[3]);
      divisors[pixel] = static_cast<float>(pool.divisor != 0 ? pool.divisor : taps);
    }
    const int64_t count = run.count - first;
    float* results = out.as<float>() + run.batch * out.strides[0] + run.y * out.strides[2] +
                     (run.x + first) * out_stride;
    for_each_vector(x.sizes[1], [&](int64_t channel, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      Vec totals[kPixels];
      RUSHLIGHT_UNROLL
      for (Vec& total : totals) total = splat(kIsMax ? -INFINITY : 0);
      for (int64_t i = 0; i < height; ++i) {
        const float* const* pixels = input.pixels + i * input.pitch + first * stride;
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

}  // namespace

Status pool2d(const Call& call) {
  const PoolAttributes pool = pool_attributes(call);
  const bool is_max = pool.combiner == Combiner::kMax;
  ScratchLayout layout;
  const Sweep<float> sweep(call, pool.window, 1, kPixels, {is_max ? -INFINITY : 0}, layout);
  Workers workers(call, sweep.cycles());
  RUSHLIGHT_TRY(workers.reserve(layout));
  sweep.for_each(workers, [&](const PixelRun& run, const Neighbourhood<float>& input, std::byte*) {
    (is_max ? pool_run<true> : pool_run<false>)(call, pool, run, input);
  });
  return {};
}

RUSHLIGHT_END_ISA
