#pragma once

#include "format/operands.h"
#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// Null unless the window is 3 by 3 at stride 1, and this would be faster than the direct method.
/// Both give the same sums.
Step* plan_integer_winograd(const Op::IntegerConv& op, Planner& planner);

RUSHLIGHT_END_ISA
