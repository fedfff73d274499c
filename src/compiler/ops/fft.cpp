#include "compiler/ops/fft.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/kernel_op.h"

namespace rushlight {
namespace {

void expect_complex_rows(Value real, const Value* imaginary, Inference& rules) {
  rules.expect_same_dtype(imaginary != nullptr ? 2 : 1);
  rules.expect(is_float(real.dtype()) && real.rank() >= 1, "rows of floats");
  if (imaginary != nullptr) rules.require_shape(*imaginary, real.shape(), "the imaginary parts");
}

Type infer_fft(const NodeOp::Fft& op, Inference& rules) {
  expect_complex_rows(op.real, op.imaginary, rules);
  rules.require(less(0, op.bins) * less_equal(op.bins, op.real.size(-1)),
                "a Fourier transform of length {} cannot give {} frequencies",
                {op.real.size(-1), op.bins});
  return {op.real.dtype(), joined({2}, with_size(op.real.shape(), op.real.rank() - 1, op.bins))};
}

Type infer_inverse_real_fft(const NodeOp::InverseRealFft& op, Inference& rules) {
  expect_complex_rows(op.real, &op.imaginary, rules);
  rules.require(less(0, op.length), "a Fourier transform needs a positive length, found {}",
                {op.length});
  rules.require_equal(op.real.size(-1), floor_div(op.length, 2) + 1, "the number of frequencies");
  return {op.real.dtype(), with_size(op.real.shape(), op.real.rank() - 1, op.length)};
}

// With its two parts swapped, a spectrum's transform is its inverse transform, also swapped.
Value decompose_inverse_real_fft(const Node& node) {
  const NodeOp::InverseRealFft op{node};
  const int last = op.real.rank() - 1;
  const auto mirrored = [&](Value x) {
    return flip(slice(x, last, 1, op.length - x.size(last)), last);
  };
  return select(fft(concat({op.imaginary, -mirrored(op.imaginary)}, last),
                    concat({op.real, mirrored(op.real)}, last), last, op.length),
                0, 1);
}

// The tensor of two entries of which `part` is entry `index`, or null.
Value pair_behind(Value part, int64_t index) {
  const Node* squeezed = part.made_by(kReshape);
  const Node* entry = squeezed != nullptr ? squeezed->inputs[0].made_by(kSlice) : nullptr;
  const bool is_entry = entry != nullptr && entry->dim() == 0 &&
                        entry->get<SymInt>("start") == index && entry->get<SymInt>("length") == 1 &&
                        entry->inputs[0].shape() == joined({2}, part.shape());
  return is_entry ? entry->inputs[0] : Value();
}

Value as_rows(Value x, int dim) { return move_dim(widened(x), dim, x.rank() - 1); }

}  // namespace

const OpDef kFft = kernel_op<NodeOp::Fft, infer_fft>("fft");
const OpDef kInverseRealFft = kernel_op<NodeOp::InverseRealFft, infer_inverse_real_fft>(
    "inverse_real_fft", decompose_inverse_real_fft);

Value fft(Value real, Value imaginary, int dim, const SymInt& bins) {
  Values inputs = {as_rows(real, dim)};
  if (imaginary) inputs.push_back(as_rows(imaginary, dim));
  return move_dim(cast(real.graph().add(kFft, inputs, {bins}), real.dtype()), real.rank(), dim + 1);
}

Value inverse_real_fft(Value real, Value imaginary, int dim, const SymInt& length) {
  const Value rows =
      real.graph().add(kInverseRealFft, {as_rows(real, dim), as_rows(imaginary, dim)}, {length});
  return move_dim(cast(rows, real.dtype()), real.rank() - 1, dim);
}

Value interleaved(Value real, Value imaginary) {
  const int rank = real.rank();
  const Value pair = pair_behind(real, 0);
  if (pair && pair == pair_behind(imaginary, 1)) return move_dim(pair, 0, rank);
  return concat({unsqueeze(real, rank), unsqueeze(imaginary, rank)}, rank);
}

}  // namespace rushlight
