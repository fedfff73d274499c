#include "compiler/ops/spatial_decompositions.h"

#include <numeric>

#include "base/index.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/patches.h"
#include "compiler/ops/quantization.h"

namespace rushlight {
namespace {

Shape spatial_sizes(Value x) { return part_of(x.shape(), 2, x.rank()); }

Shape strides_of(const NodeOp::Layer& op) {
  return {op.window.strides.begin(), op.window.strides.end()};
}

WindowParams some_axes(const WindowParams& params, int begin, int end) {
  return {part_of(params.strides, begin, end), part_of(params.dilations, begin, end),
          part_of(params.pads_before, begin, end), part_of(params.pads_after, begin, end)};
}

// [B, C, D, H, W] to [B * D, C, H, W], and back.
Value as_images(Value x) {
  return reshape(transpose(x, 1, 2), {x.size(0) * x.size(2), x.size(1), x.size(3), x.size(4)});
}

Value as_volumes(Value images, const SymInt& batch, const SymInt& depth) {
  return transpose(reshape(images, joined({batch, depth}, part_of(images.shape(), 1, 4))), 1, 2);
}

Value conv_by_matmul(Value x, Value weight, Value bias, const WindowParams& params,
                     int64_t groups) {
  const Value columns = patches(x, spatial_sizes(weight), params);
  const Shape counts = part_of(columns.shape(), x.rank(), columns.rank());
  const SymInt depth = product(part_of(weight.shape(), 1, weight.rank()));
  const Value sums = matmul(reshape(weight, {groups, floor_div(weight.size(0), groups), depth}),
                            reshape(columns, {x.size(0), groups, depth, product(counts)}));
  return reshape(sums, joined({x.size(0), weight.size(0)}, counts)) + along(bias, 1, x.rank());
}

Value conv_by_planes(Value x, Value weight, Value bias, const WindowParams& params,
                     int64_t groups) {
  const SymInt depth = window_count(x.size(2), weight.size(2), params, 0);
  const Value padded = pad(x, 2, params.pads_before[0], params.pads_after[0], 0);
  Value sum;
  for (int64_t tap = 0; tap < weight.size(2).value(); ++tap) {
    const Value planes = slice(padded, 2, tap * params.dilations[0], depth, params.strides[0]);
    const Value term = conv(as_images(planes), select(weight, 2, tap), sum ? Value() : bias,
                            some_axes(params, 1, 3), groups);
    sum = sum ? sum + term : term;
  }
  return as_volumes(sum, x.size(0), depth);
}

// The patches hold a copy of x for each tap, so a large window is halved until they are few.
Value conv_by_small_windows(Value x, Value weight, Value bias,  // NOLINT(misc-no-recursion)
                            const WindowParams& params, int64_t groups) {
  constexpr int64_t kFewTaps = 9;
  constexpr int64_t kMaxTapsToHalve = 1024;
  const SymInt taps = product(spatial_sizes(weight));
  if (!taps.is_constant() || taps.value() <= kFewTaps || taps.value() > kMaxTapsToHalve)
    return conv_by_matmul(x, weight, bias, params, groups);
  int axis = 0;
  while (weight.size(axis + 2) == 1) ++axis;
  const SymInt& size = weight.size(axis + 2);
  const auto part = [&](const SymInt& first, const SymInt& count, Value start) {
    // A negative padding leaves out what these taps do not reach.
    WindowParams own = params;
    own.pads_before[axis] = params.pads_before[axis] - first * params.dilations[axis];
    own.pads_after[axis] =
        params.pads_after[axis] - (size - first - count) * params.dilations[axis];
    return conv_by_small_windows(x, slice(weight, axis + 2, first, count), start, own, groups);
  };
  const SymInt half = floor_div(size, 2);
  const Value first = part(0, half, bias);
  return first + part(half, size - half, bias_or_zeros({}, weight));
}

// The function that convolves by `weight`, or by parts of it. Only float32 has a tuned `conv`.
auto* convolution_for(Value weight) {
  if (compute_dtype(weight.dtype()) != DType::kF32) return conv_by_small_windows;
  if (constant_of(weight) == nullptr && !is_dequantized_constant(weight)) return conv_by_matmul;
  return weight.rank() == 5 ? conv_by_planes : conv;
}

// A transposed convolution adds input i times tap t to position `i * stride + t * dilation`. The
// positions with one remainder modulo the stride, a phase, are an ordinary convolution by the taps
// that reach them, in reverse. So no zeros are stuffed in or multiplied.
struct PhaseWindow {
  int64_t taps = 0;
  int64_t pad_before = 0;  // Negative if the phase starts further in.

  bool operator==(const PhaseWindow&) const = default;
};

struct PhasedAxis {
  // Phases count from the first position that the taps reach, since more of them then read the
  // input alike. With `is_exact` they count from the result's first, so none is made and cropped.
  PhasedAxis(const NodeOp::Layer& op, int axis, bool is_exact) {
    const int64_t size = op.window.sizes[axis].value();
    const int64_t spread = op.window.dilations[axis].value();
    const int64_t cropped = op.window.pads_before[axis].value();
    stride = op.window.strides[axis].value();
    tap_step = stride / std::gcd(stride, spread);
    dilation = spread / std::gcd(stride, spread);
    start = is_exact ? 0 : cropped % stride;
    const int64_t origin = cropped - start;
    const SymInt beyond = (size - 1) * spread + 1 - op.window.pads_after[axis];
    const SymInt last = op.x.size(axis + 2) - 1;
    result_size = last * stride + beyond - cropped;
    length = last + ceil_div(beyond - origin, stride);
    windows.resize(stride);
    last_taps.resize(stride);
    for (int64_t tap = 0; tap < size; ++tap) {
      const int64_t position = tap * spread - origin;
      const int64_t phase = (position % stride + stride) % stride;
      windows[phase] = {windows[phase].taps + 1, (position - phase) / stride};
      last_taps[phase] = tap;
    }
  }

  int64_t stride;
  int64_t tap_step;  // Between the taps of one phase.
  int64_t dilation;  // Of each phase's convolution.
  SymInt length;     // Of each phase.
  int64_t start;     // Where the result lies among the interleaved phases.
  SymInt result_size;
  std::vector<PhaseWindow> windows;
  std::vector<int64_t> last_taps;
};

// Consecutive phases that read the input alike, and so share a convolution.
struct PhaseRun {
  std::vector<PhaseWindow> windows;
  Values weights;
};

// Of all phases, or of those that are in one phase of the first axis.
std::vector<PhaseRun> phase_runs(const NodeOp::Layer& op, const std::vector<PhasedAxis>& axes,
                                 std::optional<int64_t> first = {}) {
  std::vector<PhaseRun> runs;
  for (Odometer phase(values_of(strides_of(op))); !phase.done(); phase.advance()) {
    if (first && phase[0] != *first) continue;
    std::vector<PhaseWindow> windows;
    Value weight = op.weight;
    for (int i = 0; i < std::ssize(axes); ++i) {
      windows.push_back(axes[i].windows[phase[i]]);
      weight =
          slice(weight, i + 2, axes[i].last_taps[phase[i]], windows[i].taps, -axes[i].tap_step);
    }
    if (runs.empty() || runs.back().windows != windows || op.groups > 1) {
      runs.push_back({windows});
    }
    runs.back().weights.push_back(weight);
  }
  return runs;
}

// [B, phases * O, lengths...]
Value convolve_run(const NodeOp::Layer& op, const std::vector<PhasedAxis>& axes,
                   const PhaseRun& run) {
  const Value x = op.x;
  const Value bias = concat(Values(run.weights.size(), op.bias), 0);
  WindowParams params = {.strides = Shape(axes.size(), 1)};
  Shape shape = {x.size(0), bias.size(0)};
  for (int i = 0; i < std::ssize(axes); ++i) {
    const auto [taps, before] = run.windows[i];
    const SymInt padded = axes[i].length + (taps - 1) * axes[i].dilation;
    params.dilations.emplace_back(axes[i].dilation);
    params.pads_before.push_back(max(before, 0));
    params.pads_after.push_back(max(padded - before - x.size(i + 2), 0));
    shape.push_back(axes[i].length);
  }
  if (product(spatial_sizes(run.weights[0])) == 0) return expand(along(bias, 1, x.rank()), shape);
  Value sums = convolution_for(op.weight)(x, concat(run.weights, 0), bias, params, op.groups);
  for (int i = 0; i < std::ssize(axes); ++i) {
    sums = slice(sums, i + 2, max(-run.windows[i].pad_before, 0), axes[i].length);
  }
  return sums;
}

Value convolve_runs(const NodeOp::Layer& op, const std::vector<PhasedAxis>& axes,
                    const std::vector<PhaseRun>& runs) {
  Values parts;
  for (const PhaseRun& run : runs) parts.push_back(convolve_run(op, axes, run));
  return concat(parts, 1);
}

// From dimensions in the order [B, O, length, stride, ...] to the result.
Value merge_phases(const std::vector<PhasedAxis>& axes, Value phases) {
  Shape merged = part_of(phases.shape(), 0, 2);
  for (const PhasedAxis& axis : axes) merged.push_back(axis.length * axis.stride);
  Value result = reshape(phases, merged);
  for (int i = 0; i < std::ssize(axes); ++i)
    result = slice(result, i + 2, axes[i].start, axes[i].result_size);
  return result;
}

// Each phase of an image's lines is convolved apart, and they are joined side by side. With the
// channels last, that is already the result's order in memory, so nothing is copied.
Value convolve_by_lines(const NodeOp::Layer& op, const std::vector<PhasedAxis>& axes) {
  Values lines;
  for (int64_t phase = 0; phase < axes[0].stride; ++phase)
    lines.push_back(convolve_runs(op, axes, phase_runs(op, axes, phase)));
  const Shape split = {op.x.size(0),   axes[1].stride, op.weight.size(0),
                       axes[0].length, axes[0].stride, axes[1].length};
  return merge_phases(axes, permute(reshape(concat(lines, 3), split), {0, 2, 3, 4, 5, 1}));
}

// From [B, phases * O, lengths...] to the result.
Value interleave(const NodeOp::Layer& op, const std::vector<PhasedAxis>& axes, Value phases) {
  const auto count = static_cast<int>(axes.size());
  const Shape split = joined(joined({phases.size(0)}, strides_of(op)),
                             joined({op.weight.size(0)}, spatial_sizes(phases)));
  Dims order = {0, count + 1};
  for (int i = 0; i < count; ++i) order.insert(order.end(), {count + 2 + i, 1 + i});
  return merge_phases(axes, permute(reshape(phases, split), order));
}

}  // namespace

Value decompose_conv(const Node& node) {
  const NodeOp::Conv op{node};
  return apply_epilogue(
      node, convolution_for(op.weight)(op.x, op.weight, op.bias, window_params(node), op.groups));
}

Value decompose_transposed_conv(const Node& node) {
  const NodeOp::TransposedConv op{node};
  const WindowParams params = window_params(node);
  if (!is_static(spatial_sizes(op.weight)) || !is_static(params.strides) ||
      !is_static(params.dilations) || !is_static(params.pads_before)) {
    return {};
  }
  // There is a phase for each place in a stride.
  constexpr int64_t kMaxPhases = 1 << 16;
  if (product(params.strides).value() > kMaxPhases) return {};
  // With fewer channels than this in a line's phases, the narrow tiles cost more than the copy.
  constexpr int64_t kFewChannels = 64, kMaxLines = 16;
  const bool is_by_lines = params.strides.size() == 2 && op.groups == 1 &&
                           params.strides[0].value() <= kMaxLines &&
                           (op.weight.size(0) * params.strides[1]).range().min >= kFewChannels;
  std::vector<PhasedAxis> axes;
  axes.reserve(params.strides.size());
  for (int axis = 0; axis < std::ssize(params.strides); ++axis)
    axes.emplace_back(op, axis, is_by_lines && axis == 0);
  return apply_epilogue(
      node, is_by_lines ? convolve_by_lines(op, axes)
                        : interleave(op, axes, convolve_runs(op, axes, phase_runs(op, axes))));
}

// First within each plane, then across the planes.
Value decompose_pool(const Node& node) {
  const NodeOp::Pool op{node};
  const Value x = op.x;
  if (x.rank() != 5) return {};
  const WindowParams params = window_params(node);
  const auto& window = op.window.sizes;
  PoolOptions options = {op.combiner, op.ceil_mode, op.counts_padding, op.divisor};
  // Kernels put one channel in each lane, so where those are few, other dimensions stand in.
  constexpr int64_t kFewChannels = 8;
  const bool has_few_channels = x.size(1).range().max < kFewChannels;
  const Value images = has_few_channels
                           ? reshape(x, {x.size(0), x.size(1) * x.size(2), x.size(3), x.size(4)})
                           : as_images(x);
  const Value pooled = pool(images, {window[1], window[2]}, some_axes(params, 1, 3), options);
  const Value planes =
      has_few_channels ? reshape(pooled, joined(part_of(x.shape(), 0, 3), spatial_sizes(pooled)))
                       : as_volumes(pooled, x.size(0), x.size(2));
  const Shape area = part_of(planes.shape(), 3, 5);
  if (options.divisor != 0) options.divisor = 1;
  const WindowParams across = {{params.strides[0], 1},
                               {params.dilations[0], 1},
                               {params.pads_before[0], 0},
                               {params.pads_after[0], 0}};
  if (has_few_channels) {
    const Value lines = reshape(planes, {x.size(0) * x.size(1), x.size(2), 1, product(area)});
    const Value result =
        move_dim(pool(move_dim(lines, 3, 1), {window[0], 1}, across, options), 1, 3);
    return reshape(result, joined({x.size(0), x.size(1), result.size(1)}, area));
  }
  const Value result = pool(reshape(planes, joined(part_of(x.shape(), 0, 3), {product(area)})),
                            {window[0], 1}, across, options);
  return reshape(result, joined(part_of(result.shape(), 0, 3), area));
}

}  // namespace rushlight
