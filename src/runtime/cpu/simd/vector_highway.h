// The primitives of vector.h on Highway.
#pragma once

#include "runtime/cpu/simd/target.h"

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#if defined(RUSHLIGHT_ISA_AVX512)
#define HWY_BASELINE_TARGETS HWY_AVX3
#elif defined(RUSHLIGHT_ISA_AVX2)
#define HWY_BASELINE_TARGETS HWY_AVX2
#else
#define HWY_BASELINE_TARGETS HWY_NEON
#endif
#include <hwy/highway.h>

RUSHLIGHT_BEGIN_ISA

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::FixedTag<float, kLanes>;
using Words = hn::RebindToUnsigned<Floats>;
using Vec = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;

RUSHLIGHT_INLINE Vec splat(float value) { return hn::Set(Floats(), value); }
RUSHLIGHT_INLINE Vec load(const float* from) { return hn::LoadU(Floats(), from); }
RUSHLIGHT_INLINE void store(Vec v, float* to) { hn::StoreU(v, Floats(), to); }
RUSHLIGHT_INLINE Mask first_lanes(int64_t count) { return hn::FirstN(Floats(), count); }
RUSHLIGHT_INLINE Vec select(Mask mask, Vec yes, Vec no) { return hn::IfThenElse(mask, yes, no); }

RUSHLIGHT_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return hn::MulAdd(a, b, c); }
RUSHLIGHT_INLINE Vec abs(Vec v) { return hn::Abs(v); }
RUSHLIGHT_INLINE Vec sqrt(Vec v) { return hn::Sqrt(v); }
RUSHLIGHT_INLINE Vec copy_sign(Vec magnitude, Vec sign) { return hn::CopySign(magnitude, sign); }
RUSHLIGHT_INLINE Vec shift_to_exponent(Vec v) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Words(), v)));
}

// Highway leaves NaNs unspecified. x86 gives the second operand, and Arm's FMAX the NaN.
#ifdef RUSHLIGHT_ISA_NEON
RUSHLIGHT_INLINE Vec at_least(Vec v, Vec bound) { return Vec(vmaxq_f32(v.raw, bound.raw)); }
RUSHLIGHT_INLINE Vec at_most(Vec v, Vec bound) { return Vec(vminq_f32(v.raw, bound.raw)); }
#else
RUSHLIGHT_INLINE Vec at_least(Vec v, Vec bound) { return hn::Max(bound, v); }
RUSHLIGHT_INLINE Vec at_most(Vec v, Vec bound) { return hn::Min(bound, v); }
#endif

// With intrinsics, GCC moves a full tile's accumulators between registers, and spills some. The
// copy lets it keep the array of accumulators in registers.
RUSHLIGHT_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
  auto raw = sum.raw;
#ifdef RUSHLIGHT_ISA_NEON
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(raw) : "w"(a.raw), "w"(b.raw));
#else
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#endif
  sum.raw = raw;
}

#ifdef RUSHLIGHT_ISA_NEON
/// With one lane of `b` as the factor of every lane of `a`.
template <int kLane>
RUSHLIGHT_INLINE void accumulate_by_lane(Vec& sum, Vec a, Vec b) {
  auto raw = sum.raw;
  // Volatile, or GCC would put the dependent FMAs of one accumulator next to each other.
  __asm__ volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(raw) : "w"(a.raw), "w"(b.raw), "n"(kLane));
  sum.raw = raw;
}
#endif

RUSHLIGHT_INLINE float sum_of_lanes(Vec v) { return hn::GetLane(hn::SumOfLanes(Floats(), v)); }
RUSHLIGHT_INLINE float max_of_lanes(Vec v) { return hn::GetLane(hn::MaxOfLanes(Floats(), v)); }
RUSHLIGHT_INLINE Vec even_lanes(Vec low, Vec high) { return hn::ConcatEven(Floats(), high, low); }
RUSHLIGHT_INLINE Vec odd_lanes(Vec low, Vec high) { return hn::ConcatOdd(Floats(), high, low); }

RUSHLIGHT_END_ISA
