#include "runtime/cpu/conv/depthwise.h"
#include "runtime/cpu/conv/winograd.h"
#include "runtime/cpu/gemm/conv_lhs.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA

Step& conv2d(const Op::Conv& op, Planner& planner) {
  if (Step* winograd = plan_winograd(op, planner)) return *winograd;
  if (Step* grouped = plan_narrow_groups(op, planner)) return *grouped;
  return plan_gemm(op, planner.make<WindowRows>(op), planner);
}

Step& stem_conv2d(const Op::Conv& op, Planner& planner) {
  return plan_gemm(op, planner.make<StemRows>(op), planner);
}

RUSHLIGHT_END_ISA
