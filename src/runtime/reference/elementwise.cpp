#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {

Status copy(const Call& call) {
  copy_elements(call.inputs[0], call.outputs[0]);
  return {};
}

Status map(const Call& call) {
  const TensorView& out = call.outputs[0];
  std::array<Scalar, kMaxExpressionInputs> elements;
  for (Odometer at(out.shape()); !at.done(); at.advance()) {
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      elements[i] = load(call.inputs[i], offset_of(call.inputs[i], *at));
    }
    const std::optional<Scalar> result = evaluate(call.expression, elements, call.integers);
    if (!result) return division_by_zero();
    store(out, offset_of(out, *at), *result);
  }
  return {};
}

Status iota(const Call& call) {
  const TensorView& out = call.outputs[0];
  for (int64_t i = 0; i < out.sizes[0]; ++i) out.as<int64_t>()[i * out.strides[0]] = i;
  return {};
}

}  // namespace rushlight::reference
