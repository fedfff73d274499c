#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/product.h"

RUSHLIGHT_BEGIN_ISA

Status linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  return multiply_by_weight(call, TensorRows<float>(x), x.rank - 1, call.integers);
}

RUSHLIGHT_END_ISA
