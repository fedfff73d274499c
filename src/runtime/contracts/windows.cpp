// The contracts of the ops that slide a window.
#include "base/arithmetic.h"
#include "format/attributes.h"
#include "runtime/contracts/operands.h"
#include "runtime/window.h"

namespace rushlight::contract {
namespace {

using enum DType;

// A position in the padding times a stride then fits an int64.
constexpr int64_t kMostStride = int64_t{1} << 35;

// Whether the window, on its way over `wide`, stops as often as `narrow` has elements. If the last
// stop `may_overhang`, there may be one more.
bool slides(const Window& window, const TensorView& wide, const TensorView& narrow,
            bool may_overhang) {
  for (int axis = 0; axis < wide.rank - 2; ++axis) {
    const int64_t stride = window.strides[axis];
    if (!is_within(stride, 1, kMostReach) || !is_within(window.sizes[axis], 1, kMostReach) ||
        !is_within(window.dilations[axis], 1, kMostReach) ||
        !is_within(window.pads_before[axis], -kMostReach, kMostReach) ||
        !is_within(window.pads_after[axis], -kMostReach, kMostReach) ||
        !is_within(wide.strides[axis + 2], -kMostStride, kMostStride) ||
        !is_within(narrow.strides[axis + 2], -kMostStride, kMostStride)) {
      return false;
    }
    const int64_t span = (window.sizes[axis] - 1) * window.dilations[axis] + 1;
    const int64_t room =
        wide.sizes[axis + 2] + window.pads_before[axis] + window.pads_after[axis] - span;
    const int64_t stops = floor_div(room, stride) + 1;
    const int64_t most = may_overhang ? floor_div(room + stride - 1, stride) + 1 : stops;
    if (span > kMostReach || !is_within(narrow.sizes[axis + 2], stops, most)) return false;
  }
  return true;
}

// All but the sliding.
bool has_filters(const Call& call, size_t inputs) {
  if (call.inputs.empty() || call.inputs[0].rank < 3) return false;
  const TensorView& x = call.inputs[0];
  if (!has_epilogue(call, inputs, 4 * (x.rank - 2) + 1) || !is_weight(call.inputs[1], x.rank))
    return false;
  const TensorView& weight = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const int64_t groups = conv_attributes(call).groups;
  return x.layout == Layout::kStrided && out.rank == x.rank && out.sizes[0] == x.sizes[0] &&
         out.sizes[1] == weight.sizes[0] && groups > 0 && weight.sizes[0] % groups == 0 &&
         x.sizes[1] % groups == 0 && x.sizes[1] / groups == weight.sizes[1] &&
         is(call.inputs[2], x.dtype == kI8 && inputs > 3 ? kF32 : x.dtype, {weight.sizes[0]});
}

bool convolves(const Call& call, size_t inputs) {
  return has_filters(call, inputs) &&
         slides(conv_attributes(call).window, call.inputs[0], call.outputs[0], false);
}

bool pools(const Call& call, size_t reals) {
  if (call.inputs.empty() || call.inputs[0].rank < 3) return false;
  const TensorView& x = call.inputs[0];
  if (!has_counts(call, 1, 5 * (x.rank - 2) + 4, reals)) return false;
  const TensorView& out = call.outputs[0];
  const PoolAttributes pool = pool_attributes(call);
  return x.layout == Layout::kStrided && out.dtype == x.dtype && out.rank == x.rank &&
         out.sizes[0] == x.sizes[0] && out.sizes[1] == x.sizes[1] &&
         (pool.combiner == Combiner::kMax || pool.combiner == Combiner::kMean) &&
         slides(pool.window, x, out, true);
}

}  // namespace

bool conv(const Call& call) { return convolves(call, 3); }

bool transposed_conv(const Call& call) {
  return has_filters(call, 3) &&
         slides(conv_attributes(call).window, call.outputs[0], call.inputs[0], false);
}

bool integer_conv(const Call& call) {
  if (!convolves(call, 7)) return false;
  const IntegerOperands in(call);
  return in.x.dtype == kI8 && is_quantized(in.weight, in.scales, 1, 1) &&
         is(in.weight_sums, kI32, {in.weight.sizes[0]}) && is(in.x_scale, kF32, {in.x.sizes[0]}) &&
         is(in.x_zero, kF32, {in.x.sizes[0]}) && holds_zero_points(in.x_zero);
}

bool pool(const Call& call) { return pools(call, 0); }

bool integer_pool(const Call& call) {
  const auto is_zero_point = [](double value) { return value >= INT8_MIN && value <= INT8_MAX; };
  return pools(call, 3) && call.inputs[0].dtype == kI8 && is_zero_point(call.reals[0]) &&
         is_zero_point(call.reals[2]);
}

}  // namespace rushlight::contract
