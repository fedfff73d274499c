#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {

Status copy(const Op::Copy& op) {
  copy_elements(op.x, op.out);
  return {};
}

Status map(const Op::Map& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    const std::optional<Scalar> result = evaluate_at(op.formula, *at);
    if (!result) return division_by_zero();
    store(op.out, offset_of(op.out, *at), *result);
  }
  return {};
}

Status iota(const Op::Iota& op) {
  for (int64_t i = 0; i < op.out.sizes[0]; ++i) op.out.as<int64_t>()[i * op.out.strides[0]] = i;
  return {};
}

}  // namespace rushlight::reference
