// To keep the library small, not every instruction set has its own code for the rarer kernels.
// Under RUSHLIGHT_BORROWS, `borrowed` plans them: AVX-512 takes AVX2's, and `portable`, where it
// stands beside another set, takes the reference.
#pragma once

#include "runtime/cpu/simd/target.h"
#include "runtime/cpu/step.h"
#include "runtime/reference/kernels.h"

#if defined(RUSHLIGHT_ISA_AVX512)
#define RUSHLIGHT_BORROWS
namespace rushlight::cpu::avx2 {

Step& fft(const Op::Fft& op, Planner& planner);
Step& inverse_real_fft(const Op::InverseRealFft& op, Planner& planner);
Step& lu(const Op::Lu& op, Planner& planner);
Step& matmul(const Op::Matmul& op, Planner& planner);
Step& triangular_solve(const Op::TriangularSolve& op, Planner& planner);
Step* plan_thin_matmul(const Op::Matmul& op, Planner& planner);

}  // namespace rushlight::cpu::avx2

namespace rushlight::cpu::avx512 {
namespace borrowed = avx2;
}  // namespace rushlight::cpu::avx512

#elif defined(RUSHLIGHT_ISA_PORTABLE) && defined(__OPTIMIZE_SIZE__)
#define RUSHLIGHT_BORROWS
namespace rushlight::cpu::portable::borrowed {

template <auto kKernel>
Step& plan_reference(const auto& op, Planner& planner) {
  return planner.step(
      planner.ranges_of(1), [](Range, Scratch&) {}, [&op](Scratch&) { return kKernel(op); });
}

inline Step& lu(const Op::Lu& op, Planner& planner) {
  return plan_reference<reference::lu>(op, planner);
}
inline Step& matmul(const Op::Matmul& op, Planner& planner) {
  return plan_reference<reference::matmul>(op, planner);
}
inline Step& triangular_solve(const Op::TriangularSolve& op, Planner& planner) {
  return plan_reference<reference::triangular_solve>(op, planner);
}
inline Step* plan_thin_matmul(const Op::Matmul& /*op*/, Planner& /*planner*/) { return nullptr; }

}  // namespace rushlight::cpu::portable::borrowed
#endif
