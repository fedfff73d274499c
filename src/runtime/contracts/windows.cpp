// The contracts of the ops that slide a window.
#include "base/arithmetic.h"
#include "runtime/contracts/operands.h"

namespace rushlight::contract {
namespace {

using enum DType;

// A position in the padding times a stride then fits an int64.
constexpr int64_t kMaxStride = int64_t{1} << 35;

// Whether the number of windows that fit in `wide` is the size of `narrow`. If the last window
// `may_overhang`, there may be one more.
bool slides(const Op::Window& window, const TensorView& wide, const TensorView& narrow,
            bool may_overhang) {
  for (int axis = 0; axis < wide.rank - 2; ++axis) {
    const int64_t stride = window.strides[axis];
    if (!is_within(stride, 1, kMaxWindowExtent) ||
        !is_within(window.sizes[axis], 1, kMaxWindowExtent) ||
        !is_within(window.dilations[axis], 1, kMaxWindowExtent) ||
        !is_within(window.pads_before[axis], -kMaxWindowExtent, kMaxWindowExtent) ||
        !is_within(window.pads_after[axis], -kMaxWindowExtent, kMaxWindowExtent) ||
        !is_within(wide.strides[axis + 2], -kMaxStride, kMaxStride) ||
        !is_within(narrow.strides[axis + 2], -kMaxStride, kMaxStride)) {
      return false;
    }
    const int64_t span = (window.sizes[axis] - 1) * window.dilations[axis] + 1;
    const int64_t room =
        wide.sizes[axis + 2] + window.pads_before[axis] + window.pads_after[axis] - span;
    const int64_t stops = floor_div(room, stride) + 1;
    const int64_t most = may_overhang ? floor_div(room + stride - 1, stride) + 1 : stops;
    if (span > kMaxWindowExtent || !is_within(narrow.sizes[axis + 2], stops, most)) return false;
  }
  return true;
}

// Checks everything except the number of windows.
bool has_filters(const Op::Layer& op) {
  const TensorView& x = op.x;
  const TensorView& weight = op.weight;
  const DType sums = op.is_integer ? kF32 : x.dtype;
  return x.rank >= 3 && x.layout == Layout::kStrided && is_weight(weight, x.rank) &&
         op.out.rank == x.rank && op.out.sizes[0] == x.sizes[0] &&
         op.out.sizes[1] == weight.sizes[0] && op.groups > 0 && weight.sizes[0] % op.groups == 0 &&
         x.sizes[1] % op.groups == 0 && x.sizes[1] / op.groups == weight.sizes[1] &&
         is(op.bias, sums, {weight.sizes[0]}) && evaluates_to(op.epilogue, op.out, sums);
}

bool pools(const Op::Pooling& op) {
  const TensorView& x = op.x;
  return x.rank >= 3 && x.layout == Layout::kStrided && op.out.dtype == x.dtype &&
         op.out.rank == x.rank && op.out.sizes[0] == x.sizes[0] && op.out.sizes[1] == x.sizes[1] &&
         (op.combiner == Combiner::kMax || op.combiner == Combiner::kMean) &&
         slides(op.window, x, op.out, true);
}

}  // namespace

bool conv(const Op::Conv& op) { return has_filters(op) && slides(op.window, op.x, op.out, false); }

bool transposed_conv(const Op::TransposedConv& op) {
  return has_filters(op) && slides(op.window, op.out, op.x, false);
}

bool integer_conv(const Op::IntegerConv& op) {
  return has_filters(op) && slides(op.window, op.x, op.out, false) && op.x.dtype == kI8 &&
         is_quantized(op.weight, op.scales, 1, 1) &&
         is(op.weight_sums, kI32, {op.weight.sizes[0]}) && is(op.x_scale, kF32, {op.x.sizes[0]}) &&
         is(op.x_zero, kF32, {op.x.sizes[0]}) && holds_zero_points(op.x_zero);
}

bool pool(const Op::Pool& op) { return pools(op); }

bool integer_pool(const Op::IntegerPool& op) {
  const auto is_zero_point = [](double value) { return value >= INT8_MIN && value <= INT8_MAX; };
  return pools(op) && op.x.dtype == kI8 && is_zero_point(op.zero_point) &&
         is_zero_point(op.result_zero_point);
}

}  // namespace rushlight::contract
