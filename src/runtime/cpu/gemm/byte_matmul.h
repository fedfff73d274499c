// The int32 product of two int8 activations.
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

Step& plan_byte_matmul(const Op::Matmul& op, Planner& planner);

RUSHLIGHT_END_ISA
