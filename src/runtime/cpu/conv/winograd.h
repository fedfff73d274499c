// Convolution with fewer multiplications, by Winograd's F(4x4, 3x3) or F(4, 3).
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// Null if the call is better left to the direct method.
Step* plan_winograd(const Op::Conv& op, Planner& planner);

RUSHLIGHT_END_ISA
