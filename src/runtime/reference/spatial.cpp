#include <cmath>

#include "format/panels.h"
#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"
#include "runtime/reference/taps.h"

namespace rushlight::reference {
namespace {

// The element whose window would read `at` with this tap.
Tap locate_transposed(const TensorView& x, const Window& window, const Index& at,
                      const Index& tap) {
  Tap result;
  for (int axis = 0; axis < x.rank - 2; ++axis) {
    const int64_t distance = at[axis + 2] - window.source(axis, 0, tap[axis]);
    const int64_t position = distance / window.strides[axis];
    result.offset += position * x.strides[axis + 2];
    result.in_input &=
        distance >= 0 && distance % window.strides[axis] == 0 && position < x.sizes[axis + 2];
  }
  return result;
}

Status convolve(const Call& call, decltype(locate)* source_of) {
  const TensorView& x = call.inputs[0];
  const TensorView& weight = call.inputs[1];
  const TensorView& bias = call.inputs[2];
  const auto [window, groups, epilogue_sizes] = conv_attributes(call);
  const int64_t group_inputs = weight.sizes[1];
  const int64_t group_outputs = weight.sizes[0] / groups;
  for (Odometer at(call.outputs[0].shape()); !at.done(); at.advance()) {
    const int64_t group = at[1] / group_outputs;
    const int64_t start = at[0] * x.strides[0] + group * group_inputs * x.strides[1];
    Scalar sum = load(bias, at[1] * bias.strides[0]);
    for (Odometer tap(window.sizes); !tap.done(); tap.advance()) {
      const Tap source = source_of(x, window, *at, *tap);
      if (!source.in_input) continue;
      const int64_t weight_start = channel_offset(weight, at[1]) + tap_offset(weight, *tap);
      sum = add_dot(sum, {x, start + source.offset, x.strides[1]},
                    {weight, weight_start, weight.strides[1]}, group_inputs);
    }
    RUSHLIGHT_TRY(finish_element(call, epilogue_sizes, *at, sum));
  }
  return {};
}

}  // namespace

Status conv(const Call& call) { return convolve(call, locate); }
Status transposed_conv(const Call& call) { return convolve(call, locate_transposed); }

Status pool(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& out = call.outputs[0];
  const auto [window, combiner, counts_padding, divisor] = pool_attributes(call);
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    const int64_t start = at[0] * x.strides[0] + at[1] * x.strides[1];
    Scalar total = Scalar::of_real(combiner == Combiner::kMax ? -INFINITY : 0);
    int64_t count = 0;
    for (Odometer tap(window.sizes); !tap.done(); tap.advance()) {
      const Tap source = locate(x, window, *at, *tap);
      if (source.in_input)
        total = combine(combiner, x.dtype, total, load(x, start + source.offset));
      if (counts_padding ? source.in_padded_input : source.in_input) ++count;
    }
    if (combiner == Combiner::kMean) {
      total = Scalar::of_real(total.real() / static_cast<double>(divisor != 0 ? divisor : count));
    }
    store(out, offset_of(out, *at), total);
  }
  return {};
}

}  // namespace rushlight::reference
