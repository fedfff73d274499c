// F.interpolate, one dimension at a time. Source coordinates are rounded as PyTorch rounds them,
// since an error in the last bit can pick another pixel.
#include <cmath>

#include "compiler/import/aten/call.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

struct Axis {
  int dim = 0;
  SymInt from;
  SymInt to;
  /// If positive, it gives the spacing of the samples, which otherwise follows from the sizes.
  double factor = 0;
  bool aligns_corners = false;
};

// The product in float64, rounded down.
SymInt scaled_size(const Call& call, const SymInt& size, double factor) {
  constexpr int64_t kDenominator = 1 << 10;
  if (!(factor > 0 && factor < INT32_MAX)) fail("expected a positive scale, found {}", factor);
  if (const double numerator = factor * kDenominator; numerator == std::floor(numerator)) {
    return floor_div(size * static_cast<int64_t>(numerator), kDenominator);
  }
  if (size.is_constant()) return static_cast<int64_t>(static_cast<double>(size.value()) * factor);
  const Value scaled = full(call.graph(), DType::kF64, {}, size) * factor;
  return call.scope().read_integer(maximum(cast(scaled, DType::kI64), 0), {.min = 0});
}

std::vector<double> scale_factors(const Call& call, int count) {
  if (call.has("scale_factors")) return call.reals("scale_factors");
  const auto given = [&](std::string_view name) { return call.has(name) ? call.real(name) : 0; };
  if (count == 1) return {given("scales")};
  if (count == 2) return {given("scales_h"), given("scales_w")};
  return {given("scales_d"), given("scales_h"), given("scales_w")};
}

// Innermost first, the order in which PyTorch sums.
std::vector<Axis> axes_of(const Call& call) {
  const Value x = call.self();
  const int count = x.rank() - 2;
  const std::vector<double> factors = scale_factors(call, count);
  if (std::ssize(factors) != count) fail("expected a scale for each spatial dimension");
  std::vector<Axis> axes;
  for (int i = count - 1; i >= 0; --i) {
    const SymInt& from = x.size(i + 2);
    const SymInt to = call.has("output_size") ? call.sizes("output_size", count)[i]
                                              : scaled_size(call, from, factors[i]);
    call.require(less(0, min(from, to)), "expected sizes above 0, found {} resized to {}",
                 {from, to});
    axes.push_back(
        {i + 2, from, to, factors[i], call.has("align_corners") && call.flag("align_corners")});
  }
  return axes;
}

// How far apart two results lie in the input.
Value spacing(rushlight::Graph& graph, DType dtype, const Axis& axis) {
  if (axis.aligns_corners) {
    return full(graph, dtype, {}, (axis.from - 1) * less(1, axis.to)) / max(axis.to - 1, 1);
  }
  return axis.factor > 0 ? full(graph, dtype, {}, 1 / axis.factor)
                         : full(graph, dtype, {}, axis.from) / axis.to;
}

// Where each result lies, in an input whose element i covers i to i + 1.
Value centres(rushlight::Graph& graph, DType dtype, const Axis& axis) {
  return (cast(iota(graph, axis.to), dtype) + 0.5) * spacing(graph, dtype, axis);
}

// The same, in an input whose element i lies at i.
Value coordinates(Value x, const Axis& axis) {
  rushlight::Graph& graph = x.graph();
  if (!axis.aligns_corners) return centres(graph, x.dtype(), axis) - 0.5;
  return cast(iota(graph, axis.to), x.dtype()) * spacing(graph, x.dtype(), axis);
}

// Whether PyTorch runs its channels-last kernel, which ignores the factor if the size stays the
// same or doubles.
SymInt prefers_whole_ratios(const Call& call, const std::vector<Axis>& axes) {
  constexpr int64_t kSmallImage = 128;
  if (axes.size() == 1) return 0;
  const Strided layout = call.eager_layout(call.has("scale_factors") ? "input" : "self");
  const bool is_channels_last =
      layout.is_same_as(Strided::dense(layout.sizes, with_innermost(layout.rank(), 1)));
  return max(less(3, call.self().size(1)) * is_channels_last,
             less_equal(axes[0].to + axes[1].to, kSmallImage) * (axes.size() == 2));
}

// Takes the elements at these coordinates, which are listed for each axis.
Value nearest_to(Value x, const std::vector<Axis>& axes, const Values& at) {
  const auto positions = [&](size_t i) { return clamped_positions(at[i], axes[i].from); };
  const auto shrinks = [](const Axis& axis) { return less(axis.to, axis.from) == 1; };
  if (axes.size() == 2 && shrinks(axes[0]) && shrinks(axes[1])) {
    // One axis at a time would read elements that are then dropped.
    const Value flat = reshape(x, {x.size(0), x.size(1), x.size(2) * x.size(3)});
    return take(flat, 2, unsqueeze(positions(1), 1) * x.size(3) + positions(0));
  }
  for (size_t i = 0; i < axes.size(); ++i) x = take(x, axes[i].dim, positions(i));
  return x;
}

Value nearest(Call& call) {
  rushlight::Graph& graph = call.graph();
  const std::vector<Axis> axes = axes_of(call);
  Values at;
  for (const Axis& axis : axes) {
    Value step = spacing(graph, DType::kF32, axis);
    if (axis.factor > 0) {
      const SymInt is_whole = max(equal(axis.to, axis.from), equal(axis.to, 2 * axis.from));
      step = where(full(graph, DType::kBool, {}, is_whole * prefers_whole_ratios(call, axes)),
                   spacing(graph, DType::kF32, {.from = axis.from, .to = axis.to}), step);
    }
    at.push_back(cast(iota(graph, axis.to), DType::kF32) * step);
  }
  return nearest_to(call.self(), axes, at);
}

Value nearest_exact(Call& call) {
  const std::vector<Axis> axes = axes_of(call);
  Values at;
  for (const Axis& axis : axes) at.push_back(centres(call.graph(), DType::kF32, axis));
  return nearest_to(call.self(), axes, at);
}

Value keeps_size(Value x, const Axis& axis) {
  return full(x.graph(), DType::kBool, {}, equal(axis.from, axis.to));
}

// Each of these gives no taps for an axis that stays as it is.
using MaybeTaps = std::optional<AxisTaps>;

MaybeTaps linear_along(Value x, const Axis& axis) {
  if (axis.from == axis.to) return {};
  const Value at = where(keeps_size(x, axis), cast(iota(x.graph(), axis.to), x.dtype()),
                         maximum(coordinates(x, axis), 0));
  return taps_around(x, axis.dim, at, linear_weights);
}

MaybeTaps cubic_along(Value x, const Axis& axis) {
  return taps_around(x, axis.dim, coordinates(x, axis), cubic_weights);
}

// When shrinking, the filter is stretched so that it covers every element.
template <bool kIsCubic>
MaybeTaps antialiased_along(Value x, const Axis& axis) {
  if (axis.from == axis.to) return {};
  constexpr int kRadius = kIsCubic ? 2 : 1;
  rushlight::Graph& graph = x.graph();
  const SymInt max_spacing = axis.aligns_corners ? ceil_div(axis.from, max(axis.to - 1, 1))
                             : axis.factor > 0   ? static_cast<int64_t>(std::ceil(1 / axis.factor))
                                                 : ceil_div(axis.from, max(axis.to, 1));
  const Value unmoved = cast(iota(graph, axis.to), x.dtype()) + 0.5;
  const Value centre =
      unsqueeze(where(keeps_size(x, axis), unmoved, centres(graph, x.dtype(), axis)), 1);
  const Value stretch = where(keeps_size(x, axis), 1, maximum(spacing(graph, x.dtype(), axis), 1));
  const Value positions = maximum(cast(centre - stretch * kRadius + 0.5, DType::kI64), 0) +
                          iota(graph, min(2 * kRadius * max_spacing + 1, axis.from));
  const Value counts =
      lt(positions, minimum(cast(centre + stretch * kRadius + 0.5, DType::kI64), axis.from));
  const Value distance = abs((cast(positions, x.dtype()) - centre + 0.5) / stretch);
  const Value weights =
      where(counts, kIsCubic ? cubic_filter(distance, -0.5) : maximum(1 - distance, 0), 0);
  const Value total = reduce(Combiner::kSum, weights, {1});
  return AxisTaps{axis.dim, where(counts, positions, -1), weights / where(eq(total, 0), 1, total)};
}

std::function<Outputs(Call&)> separable(MaybeTaps (*taps_for)(Value, const Axis&),
                                        bool skips = false) {
  return [taps_for, skips](Call& call) {
    if (!is_float(call.self().dtype())) {
      fail("expected floats, found {}; convert the image first", name_of(call.self().dtype()));
    }
    const Value x = widened(call.self());
    std::vector<AxisTaps> resized;
    for (const Axis& axis : axes_of(call)) {
      if (const MaybeTaps taps = taps_for(x, axis)) resized.push_back(*taps);
    }
    return cast(resample(x, resized, skips), call.self().dtype());
  };
}

}  // namespace

OpRows upsampling_ops() {
  return {
      {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec(input, output_size, "
       "scale_factors)",
       nearest},
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d(self, output_size, scales=None, "
       "scales_d=None, scales_h=None, scales_w=None)",
       nearest},
      {"_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec("
       "input, output_size, scale_factors)",
       nearest_exact},
      {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d(self, "
       "output_size, scales=None, scales_d=None, scales_h=None, scales_w=None)",
       nearest_exact},
      {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec(input, output_size, "
       "align_corners, scale_factors)",
       separable(linear_along)},
      {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d(self, output_size, "
       "align_corners, scales=None, scales_d=None, scales_h=None, scales_w=None)",
       separable(linear_along)},
      {"upsample_bicubic2d.vec(input, output_size, align_corners, scale_factors)",
       separable(cubic_along)},
      {"upsample_bicubic2d(self, output_size, align_corners, scales_h=None, scales_w=None)",
       separable(cubic_along)},
      {"_upsample_bilinear2d_aa.vec(input, output_size, align_corners, scale_factors)",
       separable(antialiased_along<false>, true)},
      {"_upsample_bilinear2d_aa(self, output_size, align_corners, scales_h=None, scales_w=None)",
       separable(antialiased_along<false>, true)},
      {"_upsample_bicubic2d_aa.vec(input, output_size, align_corners, scale_factors)",
       separable(antialiased_along<true>, true)},
      {"_upsample_bicubic2d_aa(self, output_size, align_corners, scales_h=None, scales_w=None)",
       separable(antialiased_along<true>, true)},
  };
}

}  // namespace rushlight::aten
