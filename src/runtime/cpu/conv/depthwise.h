// A convolution with several groups to a vector, on the tiles of the depthwise one.
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// Null if there is no tile for the call.
Step* plan_narrow_groups(const Op::Conv& op, Planner& planner);

RUSHLIGHT_END_ISA
