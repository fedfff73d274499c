#include "format/panels.h"
#include "runtime/reference/dot.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {
namespace {

// The line along `dim` that passes through `index`.
Line line_through(const TensorView& tensor, Index index, int dim) {
  index[dim] = 0;
  return {tensor, offset_of(tensor, index), tensor.strides[dim]};
}

}  // namespace

Status matmul(const Call& call) {
  const TensorView& a = call.inputs[0];
  const TensorView& b = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const int last = out.rank - 1;
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    const Scalar sum =
        add_dot({}, line_through(a, *at, last), line_through(b, *at, last - 1), a.sizes[last]);
    store(out, offset_of(out, *at), sum);
  }
  return {};
}

Status linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& weight = call.inputs[1];
  const TensorView& bias = call.inputs[2];
  const int last = x.rank - 1;
  for (Odometer at(call.outputs[0].shape()); !at.done(); at.advance()) {
    const Line weights = {weight, channel_offset(weight, at[last]), weight.strides[1]};
    const Scalar sum = add_dot(load(bias, at[last] * bias.strides[0]), line_through(x, *at, last),
                               weights, x.sizes[last]);
    RUSHLIGHT_TRY(finish_element(call, call.integers, *at, sum));
  }
  return {};
}

}  // namespace rushlight::reference
