// LU factors and triangular solves of many small matrices, with one system to a lane.
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// These give null unless the matrices are float32, small and many.
Step* plan_small_systems(const Op::Lu& op, Planner& planner);
Step* plan_small_systems(const Op::TriangularSolve& op, Planner& planner);

RUSHLIGHT_END_ISA
