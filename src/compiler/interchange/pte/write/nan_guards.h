// XNNPACK's pools, exponentials and dynamic quantization turn NaN into ordinary numbers, and its
// maxima and clamps may, depending on the CPU. So does ExecuTorch's own maximum pool.
#pragma once

#include "compiler/quantize/guard.h"

namespace rushlight::pte {

/// Adds a guard against NaN for each input that can reach such an operator and has no guard yet,
/// and for each of their operands in which the model can make a NaN.
void guard_against_lost_nans(const Module& module, bool uses_xnnpack, Guards& guards);

}  // namespace rushlight::pte
