#include "compiler/ops/fft.h"

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

std::vector<Type> infer_fft(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 2);
  rules.expect_same_dtype(node.inputs.size());
  const Value x = node.inputs[0];
  const auto& bins = node.get<SymInt>("bins");
  rules.expect(is_float(x.dtype()) && x.rank() == 2, "rows of floats");
  rules.require_shape(node.inputs.back(), x.shape(), "the imaginary parts");
  rules.require(less(0, bins) * less_equal(bins, x.size(1)),
                "a Fourier transform of length {} cannot give {} frequencies", {x.size(1), bins});
  return {{x.dtype(), {2, x.size(0), bins}}};
}

}  // namespace

const OpDef kFft = {
    .name = "fft",
    .attributes = {{"bins", AttributeKind::kInteger}},
    .infer = infer_fft,
};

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
