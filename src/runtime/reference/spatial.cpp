#include <cmath>

#include "format/panels.h"
#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"
#include "runtime/reference/taps.h"

namespace rushlight::reference {
namespace {

// The element whose window would read `at` with this tap.
Tap locate_transposed(const TensorView& x, const Op::Window& window, const Index& at,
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

Status convolve(const Op::Layer& op, decltype(locate)* source_of) {
  const int64_t group_inputs = op.weight.sizes[1];
  const int64_t group_outputs = op.weight.sizes[0] / op.groups;
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const int64_t group = at[1] / group_outputs;
    const int64_t start = at[0] * op.x.strides[0] + group * group_inputs * op.x.strides[1];
    Scalar sum = load(op.bias, at[1] * op.bias.strides[0]);
    for (Odometer tap(op.window.sizes); !tap.done(); tap.advance()) {
      const Tap source = source_of(op.x, op.window, *at, *tap);
      if (!source.in_input) continue;
      const int64_t weight_start = channel_offset(op.weight, at[1]) + tap_offset(op.weight, *tap);
      sum = add_dot(sum, {op.x, start + source.offset, op.x.strides[1]},
                    {op.weight, weight_start, op.weight.strides[1]}, group_inputs);
    }
    RUSHLIGHT_TRY(finish_element(op, *at, sum));
  }
  return {};
}

}  // namespace

Status conv(const Op::Conv& op) { return convolve(op, locate); }
Status transposed_conv(const Op::TransposedConv& op) { return convolve(op, locate_transposed); }

Status pool(const Op::Pool& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const int64_t start = at[0] * op.x.strides[0] + at[1] * op.x.strides[1];
    Scalar total = Scalar::of_real(op.combiner == Combiner::kMax ? -INFINITY : 0);
    int64_t count = 0;
    for (Odometer tap(op.window.sizes); !tap.done(); tap.advance()) {
      const Tap source = locate(op.x, op.window, *at, *tap);
      if (source.in_input)
        total = combine(op.combiner, op.x.dtype, total, load(op.x, start + source.offset));
      if (op.counts_padding ? source.in_padded_input : source.in_input) ++count;
    }
    if (op.combiner == Combiner::kMean) {
      total =
          Scalar::of_real(total.real() / static_cast<double>(op.divisor != 0 ? op.divisor : count));
    }
    store(op.out, offset_of(op.out, *at), total);
  }
  return {};
}

}  // namespace rushlight::reference
