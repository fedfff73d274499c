// Pooling. What the `pool` op cannot do (uneven windows, integers, the positions of maxima) is done
// by taking each window's elements and reducing them.
#include "compiler/import/aten/call.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// The windows along one dimension: tap t of a window is at `start + t * dilation`.
struct Windows {
  Value start;  // These three are int64 [windows, 1].
  Value first_tap;
  Value end_tap;  // The taps from the first up to here are inside the input.
  SymInt max_taps;
  SymInt dilation = 1;

  Value taps() const { return iota(start.graph(), max_taps); }
  Value is_inside() const { return le(first_tap, taps()) & lt(taps(), end_tap); }
  /// [windows, taps]. A tap outside the input repeats the nearest one inside.
  Value positions(const SymInt& size) const {
    const Value tap = maximum(minimum(taps(), end_tap - 1), first_tap);
    return minimum(start + tap * dilation, size - 1);
  }
};

using Grid = std::vector<Windows>;

Windows adaptive_windows(rushlight::Graph& graph, const SymInt& size, const SymInt& count) {
  const Value index = unsqueeze(iota(graph, count), 1);
  const SymInt divisor = max(count, 1);
  const Value start = index * size / divisor;
  return {start, full(graph, DType::kI64, start.shape(), 0),
          ((index + 1) * size + (count - 1)) / divisor - start,
          min(ceil_div(size, divisor) + 1, size)};
}

Grid sliding_windows(Value x, const Shape& window, const WindowParams& params, bool ceil_mode) {
  Grid grid;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const SymInt& size = x.size(axis + 2);
    const SymInt& dilation = params.dilations[axis];
    const SymInt count = window_count(size, window[axis], params, axis, ceil_mode);
    const Value start =
        unsqueeze(iota(x.graph(), count), 1) * params.strides[axis] - params.pads_before[axis];
    grid.push_back({start, (maximum(-start, 0) + (dilation - 1)) / dilation,
                    minimum((size + dilation - 1 - start) / dilation, window[axis]), window[axis],
                    dilation});
  }
  return grid;
}

// The sum or the maximum of each window.
Value reduce_windows(Combiner combiner, Value x, const Grid& grid) {
  if (combiner == Combiner::kSum && x.dtype() == DType::kF32) {
    std::vector<AxisTaps> axes;
    for (int dim = x.rank() - 1; dim >= 2; --dim) {
      const Windows& windows = grid[dim - 2];
      const Value positions = where(windows.is_inside(), windows.positions(x.size(dim)), -1);
      axes.push_back({dim, positions, full(x.graph(), x.dtype(), positions.shape(), 1)});
    }
    return resample(x, axes, true);
  }
  for (int dim = 2; dim < x.rank(); ++dim) {
    const Windows& windows = grid[dim - 2];
    const Value positions = windows.positions(x.size(dim));
    Value taken = take(x, dim, positions);
    if (combiner == Combiner::kSum) {
      const Shape lined_up = joined(positions.shape(), Shape(x.rank() - dim - 1, 1));
      taken = where(reshape(windows.is_inside(), lined_up), taken, 0);
    }
    x = squeeze(reduce(combiner, taken, {dim + 1}), dim + 1);
  }
  return x;
}

// Each window's sum over the product of `count` along each dimension.
Value average_windows(Value x, const Grid& grid, const std::function<Value(int axis)>& count) {
  const Value sum = reduce_windows(Combiner::kSum, widened(x), grid);
  Value total = full(x.graph(), DType::kI64, {}, 1);
  for (int dim = 2; dim < x.rank(); ++dim) {
    total = total * along(flatten(count(dim - 2)), dim, x.rank());
  }
  return cast(sum / cast(total, sum.dtype()), x.dtype());
}

// Where in its channel each window has its first maximum, or else its last NaN.
Value positions_of(Value maxima, Value x, const Grid& grid) {
  Value positions = full(x.graph(), DType::kI64, {1, 1}, 0);
  for (int dim = 2; dim < x.rank(); ++dim) {
    const Value inner = grid[dim - 2].positions(x.size(dim));
    const Value all = unsqueeze(unsqueeze(positions, 1), 3) * x.size(dim) + unsqueeze(inner, 1);
    positions = reshape(all, {all.size(0) * all.size(1), all.size(2) * all.size(3)});
  }
  const SymInt area = product(part_of(x.shape(), 2, x.rank()));
  const Value taken = take(reshape(x, {x.size(0), x.size(1), area}), 2, positions);
  const Value is_best = eq(taken, reshape(maxima, with_size(taken.shape(), 3, 1)));
  const Value key = where(ne(taken, taken), ~positions, where(is_best, positions, area));
  const Value least = reduce(Combiner::kMin, key, {3});
  return reshape(where(lt(least, 0), ~least, least), maxima.shape());
}

using Pooling = Values (*)(const Call& call, Value x);

// These ops also take one sample, with no batch dimension.
std::function<Outputs(Call&)> over(int axes, Pooling pooling) {
  return [=](Call& call) {
    const Value x = call.self();
    if (x.rank() == axes + 2) return pooling(call, x);
    if (x.rank() != axes + 1) fail("expected {} spatial dimensions", axes);
    Values results = pooling(call, unsqueeze(x, 0));
    for (Value& result : results) result = squeeze(result, 0);
    return results;
  };
}

Shape window_of(const Call& call, Value x) { return call.sizes("kernel_size", x.rank() - 2); }

WindowParams params_of(const Call& call, Value x) {
  const int axes = x.rank() - 2;
  const Shape padding = call.sizes("padding", axes);
  return {call.sizes("stride").empty() ? window_of(call, x) : call.sizes("stride", axes),
          call.has("dilation") ? call.sizes("dilation", axes) : Shape(axes, 1), padding, padding};
}

Values max_pool(const Call& call, Value x) {
  const Shape window = window_of(call, x);
  const WindowParams params = params_of(call, x);
  const bool ceil_mode = call.flag("ceil_mode");
  const auto grid = [&] { return sliding_windows(x, window, params, ceil_mode); };
  const Value maxima = is_float(x.dtype()) ? pool(x, window, params, {.ceil_mode = ceil_mode})
                                           : reduce_windows(Combiner::kMax, x, grid());
  if (call.result_count() == 1) return {maxima};
  return {maxima, positions_of(maxima, x, grid())};
}

Values average_pool(const Call& call, Value x) {
  const Shape window = window_of(call, x);
  const WindowParams params = params_of(call, x);
  const PoolOptions options = {Combiner::kMean, call.flag("ceil_mode"),
                               call.flag("count_include_pad"),
                               call.has("divisor_override") ? call.integer("divisor_override") : 0};
  if (is_float(x.dtype())) return {pool(x, window, params, options)};
  const Grid grid = sliding_windows(x, window, params, options.ceil_mode);
  if (options.divisor != 0) return {reduce_windows(Combiner::kSum, x, grid) / options.divisor};
  return {average_windows(x, grid, [&](int axis) {
    const Windows& windows = grid[axis];
    if (!options.counts_padding) return windows.end_tap - windows.first_tap;
    return minimum(x.size(axis + 2) + params.pads_after[axis] - windows.start, window[axis]);
  })};
}

template <Combiner kCombiner>
Values adaptive_pool(const Call& call, Value x) {
  const int axes = x.rank() - 2;
  const Shape counts = call.sizes("output_size", axes);
  const Shape sizes = part_of(x.shape(), 2, x.rank());
  Grid grid;
  Shape even_window;
  for (int axis = 0; axis < axes; ++axis) {
    grid.push_back(adaptive_windows(x.graph(), sizes[axis], counts[axis]));
    if (counts[axis] != 0 && floor_mod(sizes[axis], counts[axis]) == 0) {
      even_window.push_back(floor_div(sizes[axis], counts[axis]));
    }
  }
  Value result;
  if (counts == sizes) {
    result = x;
  } else if (counts == Shape(axes, 1)) {
    const Dims all = row_major(x.rank());
    result = reduce(kCombiner, x, Dims(all.begin() + 2, all.end()));
  } else if (std::ssize(even_window) == axes && is_float(x.dtype())) {
    const WindowParams params = {even_window, Shape(axes, 1), Shape(axes, 0), Shape(axes, 0)};
    result = pool(x, even_window, params, {kCombiner});
  } else if (kCombiner == Combiner::kMax) {
    result = reduce_windows(kCombiner, x, grid);
  } else {
    result = average_windows(x, grid, [&](int axis) { return grid[axis].end_tap; });
  }
  if (kCombiner == Combiner::kMean) return {result};
  return {result, positions_of(result, x, grid)};
}

Values max_unpool(const Call& call, Value x) {
  const Shape channels = part_of(x.shape(), 0, 2);
  const Shape sizes = call.sizes("output_size", x.rank() - 2);
  const Shape flat = joined(channels, {product(part_of(x.shape(), 2, x.rank()))});
  const Value zeros = full(x.graph(), x.dtype(), joined(channels, {product(sizes)}), 0);
  return {reshape(scatter(zeros, 2, reshape(call.tensor("indices"), flat), reshape(x, flat)),
                  joined(channels, sizes))};
}

}  // namespace

#define MAX_POOL "(self, kernel_size, stride=[], padding=0, dilation=1, ceil_mode=False)"
#define AVG_POOL "(self, kernel_size, stride=[], padding=0, ceil_mode=False, count_include_pad=True"

OpRows pooling_ops() {
  using enum Combiner;
  return {
      {"max_pool1d max_pool1d_with_indices" MAX_POOL, over(1, max_pool)},
      {"max_pool2d max_pool2d_with_indices" MAX_POOL, over(2, max_pool)},
      {"max_pool3d max_pool3d_with_indices" MAX_POOL, over(3, max_pool)},
      {"avg_pool1d" AVG_POOL ")", over(1, average_pool)},
      {"avg_pool2d" AVG_POOL ", divisor_override=None)", over(2, average_pool)},
      {"avg_pool3d" AVG_POOL ", divisor_override=None)", over(3, average_pool)},
      {"adaptive_avg_pool1d(self, output_size)", over(1, adaptive_pool<kMean>)},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d(self, output_size)",
       over(2, adaptive_pool<kMean>)},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d(self, output_size)",
       over(3, adaptive_pool<kMean>)},
      {"adaptive_max_pool1d(self, output_size)", over(1, adaptive_pool<kMax>)},
      {"adaptive_max_pool2d(self, output_size)", over(2, adaptive_pool<kMax>)},
      {"adaptive_max_pool3d(self, output_size)", over(3, adaptive_pool<kMax>)},
      {"max_unpool2d(self, indices, output_size)", over(2, max_unpool)},
      {"max_unpool3d(self, indices, output_size, stride, padding)", over(3, max_unpool)},
  };
}

}  // namespace rushlight::aten
