// The two instructions of AVX-512 BF16, on vectors in which each float's place holds two bfloat16s.
// Both take subnormal numbers for zeros.
#pragma once

#include "runtime/cpu/simd/vector.h"

#ifdef RUSHLIGHT_WITH_BF16
RUSHLIGHT_BEGIN_BF16_ISA

/// The floats of `low` and then of `high`, rounded to nearest. A NaN stays one.
RUSHLIGHT_INLINE Vec round_to_pairs(Vec low, Vec high) {
  Vec pairs;
  __asm__("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs.raw) : "v"(high.raw), "v"(low.raw));
  return pairs;
}

/// Adds both products of each lane. This hides the `accumulate` of vector.h, and has its form.
RUSHLIGHT_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
  auto raw = sum.raw;
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
}

RUSHLIGHT_END_ISA
#endif
