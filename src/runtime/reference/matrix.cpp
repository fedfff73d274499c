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

Status matmul(const Op::Matmul& op) {
  const int last = op.out.rank - 1;
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const Scalar sum = add_dot({}, line_through(op.a, *at, last), line_through(op.b, *at, last - 1),
                               op.a.sizes[last]);
    store(op.out, offset_of(op.out, *at), sum);
  }
  return {};
}

Status linear(const Op::Linear& op) {
  const int last = op.x.rank - 1;
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const Line weights = {op.weight, channel_offset(op.weight, at[last]), op.weight.strides[1]};
    const Scalar sum = add_dot(load(op.bias, at[last] * op.bias.strides[0]),
                               line_through(op.x, *at, last), weights, op.x.sizes[last]);
    RUSHLIGHT_TRY(finish_element(op, *at, sum));
  }
  return {};
}

}  // namespace rushlight::reference
