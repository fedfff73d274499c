// Products that are too small or too thin for register tiles.
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// Null unless the matrices are tiny, or the result is a few rows or columns of dot products whose
/// terms are adjacent. The choice does not depend on the number of threads.
Step* plan_thin_matmul(const Op::Matmul& op, Planner& planner);

RUSHLIGHT_END_ISA
