#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/cpu/conv/sliding_window.h"
#include "runtime/cpu/gemm/matrices.h"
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

// `to` has a row for each pixel of the run.
template <bool kIsMax>
void pool_run(const Op::Pooling& op, const PixelRun& run, const IndirectionBuffer<float> input,
              int64_t channels, Matrix<float> to) {
  const TensorView& x = op.x;
  const int64_t height = op.window.sizes[0];
  const int64_t width = op.window.sizes[1];
  const int64_t stride = op.window.strides[1];
  const int64_t dilation = op.window.dilations[1];
  const int64_t counted_lines = counted_taps(op, 0, run.y, x.sizes[2]);

  for (int64_t first = 0; first < run.count; first += kPixels) {
    float divisors[kPixels] = {};
    for (int pixel = 0; pixel < kPixels && !kIsMax; ++pixel) {
      const int64_t taps = counted_lines * counted_taps(op, 1, run.x + first + pixel, x.sizes[3]);
      divisors[pixel] = static_cast<float>(op.divisor != 0 ? op.divisor : taps);
    }
    const int64_t count = run.count - first;
    for_each_vector(channels, [&](int64_t channel, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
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
                    to.at(first + pixel, 0) + channel);
      }
    });
  }
}

void pool_floats(const Op::Pooling& op, const PixelRun& run, const IndirectionBuffer<float>& input,
                 int64_t channels, Matrix<float> to) {
  (op.combiner == Combiner::kMax ? pool_run<true> : pool_run<false>)(op, run, input, channels, to);
}

float float_padding(const Op::Pooling& op) { return op.combiner == Combiner::kMax ? -INFINITY : 0; }

// A row for each pixel of a line, and a column for each channel.
Matrix<float> line_of(const TensorView& image, int64_t batch, int64_t y) {
  return {image.as<float>() + batch * image.strides[0] + y * image.strides[2], image.strides[3],
          image.strides[1]};
}

// For an image whose channels are not adjacent. An item is a run of outputs in a few channels. Its
// input is transposed into a ring of lines in the cache, where the run below finds some of its own.
class PlanarPool final : public Step {
 public:
  [[gnu::cold]] PlanarPool(const Op::Pool& op, Planner& planner)
      : op_(op),
        longest_run_(round_up<int64_t>(
            std::min(ceil_div(kPiece, op.window.strides[1]), op.out.sizes[3]), kPixels)),
        runs_(ceil_div(op.out.sizes[3], longest_run_)),
        groups_(ceil_div(op.out.sizes[1], kChannels)),
        ring_lines_(
            std::min((op.window.sizes[0] - 1) * op.window.dilations[0] + 1, op.x.sizes[2])) {
    const int64_t columns = columns_under(op.window, longest_run_);
    line_size_ = std::min(columns, op.x.sizes[3]) * std::min(kChannels, op.x.sizes[1]);
    table_ = planner.scratch.add<const float*>(op.window.sizes[0] * columns);
    ring_ = planner.scratch.add<float>(ring_lines_ * line_size_);
    results_ = planner.scratch.add<float>(longest_run_ * kChannels);
    tasks = planner.ranges_of(op.out.sizes[0] * groups_ * runs_ * op.out.sizes[2]);
  }

  void run(Range items, Scratch& scratch) const override {
    const TensorView& image = op_.x;
    const Op::Window& window = op_.window;
    float padding[kChannels];
    std::ranges::fill(padding, float_padding(op_));
    const float** table = table_.in(scratch);
    int64_t unread = 0;  // The first line that has not entered the ring.
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t strip = item / op_.out.sizes[2];
      const int64_t x = strip % runs_ * longest_run_;
      const PixelRun run = {strip / runs_ / groups_, item % op_.out.sizes[2], x,
                            std::min(longest_run_, op_.out.sizes[3] - x)};
      const int64_t channel = strip / runs_ % groups_ * kChannels;
      const int64_t channels = std::min(kChannels, image.sizes[1] - channel);
      const int64_t left = window.source(1, x, 0);
      const int64_t columns = columns_under(window, round_up<int64_t>(run.count, kPixels));
      const int64_t begin = std::max<int64_t>(left, 0);
      const int64_t width = std::min(left + columns, image.sizes[3]) - begin;
      const auto pixels_of = [&](int64_t y) {
        return Matrix<float>{ring_.in(scratch) + y % ring_lines_ * line_size_, channels, 1};
      };

      unread = std::max(run.y == 0 ? 0 : unread, window.source(0, run.y, 0));
      const int64_t end =
          std::min(window.source(0, run.y, window.sizes[0] - 1) + 1, image.sizes[2]);
      for (; unread < end && width > 0; ++unread) {
        copy_elements(line_of(image, run.batch, unread).from(begin, channel), pixels_of(unread),
                      width, channels);
      }
      std::fill_n(table, window.sizes[0] * columns, padding);
      for (int64_t tap = 0; tap < window.sizes[0]; ++tap) {
        const int64_t y = window.source(0, run.y, tap);
        if (y < 0 || y >= image.sizes[2]) continue;
        const Matrix<float> pixels = pixels_of(y);
        for (int64_t i = 0; i < width; ++i)
          table[tap * columns + begin - left + i] = pixels.at(i, 0);
      }

      const Matrix<float> results = {results_.in(scratch), channels, 1};
      pool_floats(op_, run, {table, columns, 1}, channels, results);
      const Matrix<float> to = line_of(op_.out, run.batch, run.y).from(x, channel);
      copy_elements(results.transposed(), to.transposed(), channels, run.count);
    }
  }

 private:
  static constexpr int64_t kChannels = 16;
  static constexpr int64_t kPiece = 256;  // Of the input's columns.

  const Op::Pool& op_;
  int64_t longest_run_, runs_, groups_, ring_lines_, line_size_;
  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<float> ring_, results_;
};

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

  template <int kCount>
  RUSHLIGHT_INLINE void write_max(int64_t channel, int8_t* to) const {
    auto max = typename Lanes<int8_t, kCount>::Type{} + INT8_MIN;
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j) {
        decltype(max) values;
        std::memcpy(&values, pixels[i * row_stride + j * dilation] + channel, kCount);
        max = values > max ? values : max;
      }
    }
    std::memcpy(to, &max, kCount);
  }

  template <int kCount>
  RUSHLIGHT_INLINE void write_mean(int64_t channel, double zero_point, float factor,
                                   float result_zero_point, int8_t* to) const {
    constexpr int kParts = ceil_div(kCount, kShortLanes);
    constexpr int64_t kMaxTapsInInt16 = 256;
    double totals[kCount];  // Exact, for a window of any size.
    std::fill_n(totals, kCount, -zero_point * static_cast<double>(height * width));
    for (int64_t i = 0, j = 0; i < height;) {
      Shorts sums[kParts] = {};
      for (int64_t room = kMaxTapsInInt16; room > 0 && i < height;) {
        const int64_t end = std::min(width, j + room);
        for (room -= end - j; j < end; ++j) {
          const int8_t* pixel = pixels[i * row_stride + j * dilation] + channel;
          RUSHLIGHT_UNROLL
          for (int part = 0; part < kParts; ++part)
            sums[part] +=
                widen_to_shorts(pixel + part * kShortLanes, std::min(kCount, kShortLanes));
        }
        if (j < width) break;
        j = 0;
        ++i;
      }
      int16_t lanes[kParts * kShortLanes];
      RUSHLIGHT_UNROLL
      for (int part = 0; part < kParts; ++part)
        store_ints(reinterpret_cast<Ints>(sums[part]), lanes + part * kShortLanes);
      for (int n = 0; n < kCount; ++n) totals[n] += lanes[n];
    }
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
  const int64_t step = op.window.strides[1], out_step = out.strides[3];
  int8_t* to =
      out.as<int8_t>() + run.batch * out.strides[0] + run.y * out.strides[2] + run.x * out_step;
  if (op.combiner == Combiner::kMax) {
    return for_each_piece<4 * kLanes>(
        channels, [&]<int kCount>(int64_t first) RUSHLIGHT_INLINE_LAMBDA {
          const auto write_run = [&, count = run.count](IntegerWindow each)
                                     RUSHLIGHT_INLINE_LAMBDA {
                                       for (int64_t i = 0; i < count; ++i, each.pixels += step)
                                         each.write_max<kCount>(first, to + i * out_step + first);
                                     };
          // The loops over the commonest windows are unrolled.
          const bool is_square = window.height == window.width && window.dilation == 1;
          if (is_square && window.width == 2)
            return write_run({window.pixels, window.row_stride, 2, 2, 1});
          if (is_square && window.width == 3)
            return write_run({window.pixels, window.row_stride, 3, 3, 1});
          write_run(window);
        });
  }
  for (int64_t at = run.x; at < run.x + run.count; ++at, window.pixels += step, to += out_step) {
    const int64_t taps = counted_lines * counted_taps(op, 1, at, x.sizes[3]);
    const float factor =
        static_cast<float>(op.ratio) / static_cast<float>(op.divisor != 0 ? op.divisor : taps);
    for_each_piece<4 * kLanes>(channels, [&]<int kCount>(int64_t first) RUSHLIGHT_INLINE_LAMBDA {
      window.write_mean<kCount>(first, op.zero_point, factor,
                                static_cast<float>(op.result_zero_point), to + first);
    });
  }
}

}  // namespace

Step& integer_pool2d(const Op::IntegerPool& op, Planner& planner) {
  const auto padding =
      static_cast<int8_t>(op.combiner == Combiner::kMax ? INT8_MIN : op.zero_point);
  const auto& sliding = planner.make<SlidingWindow<int8_t>>(op, 1, 1, padding, planner.scratch);
  return sliding.plan(planner, [&op](const PixelRun& run, const IndirectionBuffer<int8_t>& input,
                                     Scratch&) { pool_integer_run(op, run, input); });
}

Step& pool2d(const Op::Pool& op, Planner& planner) {
  if (op.x.sizes[1] > 1 && (op.x.strides[1] != 1 || op.out.strides[1] != 1))
    return planner.make<PlanarPool>(op, planner);
  const auto& sliding =
      planner.make<SlidingWindow<float>>(op, 1, kPixels, float_padding(op), planner.scratch);
  return sliding.plan(planner, [&op](const PixelRun& run, const IndirectionBuffer<float>& input,
                                     Scratch&) {
    pool_floats(op, run, input, op.x.sizes[1], line_of(op.out, run.batch, run.y).from(run.x, 0));
  });
}

RUSHLIGHT_END_ISA
