#include "runtime/cpu/conv/winograd.h"
#include "runtime/cpu/gemm/conv_lhs.h"
#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_BF16_ISA

Status conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  if (const std::optional<Status> status = try_winograd(call, conv)) return *status;
  return run_gemm(call, WindowRows<float>(call, conv), Weight(call.inputs[1]), 1,
                  conv.epilogue_sizes, kBf16Gemm);
}

Status stem_conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  return run_gemm(call, StemRows<float>(call, conv.window), Weight(call.inputs[1]), 1,
                  conv.epilogue_sizes);
}

RUSHLIGHT_END_ISA
