#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/product.h"
#include "runtime/cpu/simd/window_rows.h"
#include "runtime/cpu/simd/winograd.h"

RUSHLIGHT_BEGIN_BF16_ISA

Status conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  if (const std::optional<Status> status = try_winograd(call, conv)) return *status;
  return multiply_by_weight(call, WindowRows<float>(call, conv), Weight(call.inputs[1]), 1,
                            conv.epilogue_sizes, kPairProduct);
}

Status stem_conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  return multiply_by_weight(call, StemRows<float>(call, conv.window), Weight(call.inputs[1]), 1,
                            conv.epilogue_sizes);
}

RUSHLIGHT_END_ISA
