// Grouped layers, on the kernels of plain ones.
#pragma once

#include "runtime/cpu/step.h"

namespace rushlight::cpu {

using PlanLayer = Step& (*)(const Op::Layer& op, Planner& planner);

/// One step for all the experts. Each run of rows with the same expert is a GEMM, which `plan`
/// makes and one thread does. Where there are too few of those, threads share out their columns.
Step& plan_experts(const Op::Layer& op, PlanLayer plan, Planner& planner);

}  // namespace rushlight::cpu
