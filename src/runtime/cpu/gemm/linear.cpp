#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_BF16_ISA

Status linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  return run_gemm(call, TensorRows<float>(x), Weight(call.inputs[1]), x.rank - 1, call.integers,
                  kBf16Gemm);
}

Status dequantizing_linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  const Weight weight(call.inputs[1], &call.inputs[3], call.integers[0]);
  return run_gemm(call, TensorRows<float>(x), weight, x.rank - 1, call.integers.subspan(1));
}

RUSHLIGHT_END_ISA
