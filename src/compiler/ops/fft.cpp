#include "compiler/ops/fft.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/kernel_op.h"

namespace rushlight {
namespace {

Type infer_fft(const NodeOp::Fft& op, Inference& rules) {
  rules.expect_same_dtype(op.imaginary != nullptr ? 2 : 1);
  rules.expect(is_float(op.real.dtype()) && op.real.rank() == 2, "rows of floats");
  if (op.imaginary != nullptr)
    rules.require_shape(*op.imaginary, op.real.shape(), "the imaginary parts");
  rules.require(less(0, op.bins) * less_equal(op.bins, op.real.size(1)),
                "a Fourier transform of length {} cannot give {} frequencies",
                {op.real.size(1), op.bins});
  return {op.real.dtype(), {2, op.real.size(0), op.bins}};
}

}  // namespace

const OpDef kFft = kernel_op<NodeOp::Fft, infer_fft>("fft");

std::pair<Value, Value> fft(Value real, Value imaginary, int dim, const SymInt& bins) {
  const int last = real.rank() - 1;
  const Shape outer = part_of(move_dim(real, dim, last).shape(), 0, last);
  const auto rows = [&](Value x) {
    return reshape(move_dim(widened(x), dim, last), {product(outer), x.size(dim)});
  };
  Values inputs = {rows(real)};
  if (imaginary) inputs.push_back(rows(imaginary));
  const Value both = cast(real.graph().add(kFft, inputs, {bins}), real.dtype());
  const auto part = [&](int index) {
    return move_dim(reshape(select(both, 0, index), joined(outer, {bins})), last, dim);
  };
  return {part(0), part(1)};
}

}  // namespace rushlight
