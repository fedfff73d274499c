// A micro-kernel for x86 without VNNI, for a block whose inputs are mostly small, as after a ReLU.
//
// `vpmaddubsw` multiplies bytes into int16s, which can saturate. But four products cannot if their
// unsigned inputs add up to 256 at most. So the inputs to each two lines, an octet, are tested. One
// that is too large keeps only the low six bits of each byte, and its high bits are multiplied
// apart. The sums are exact for any inputs, and only the time depends on them.
#pragma once

#include "runtime/cpu/gemm/micro_kernels.h"

namespace rushlight::cpu::RUSHLIGHT_ISA {

#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
extern const SmallInputKernel kSmallInputKernel;
inline constexpr const SmallInputKernel* kForSmallInputs = &kSmallInputKernel;
#else
inline constexpr const SmallInputKernel* kForSmallInputs = nullptr;
#endif

}  // namespace rushlight::cpu::RUSHLIGHT_ISA
