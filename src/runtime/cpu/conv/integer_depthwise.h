#pragma once

#include "format/operands.h"
#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// For groups of 4 or 8 channels, several of which share a vector. Null for other convolutions.
Step* plan_narrow_integer_groups(const Op::IntegerConv& op, Planner& planner);

RUSHLIGHT_END_ISA
