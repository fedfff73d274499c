// Fixed-point arithmetic on vectors of int16s. Every instruction set gives the same results.
//
//   to_shorts(a, b)     two vectors of floats, rounded and saturated, in an order of its own
//   to_bytes(a, b)      two of those, saturated to int8s, in the order of the floats
//   add_saturated(a, b)
//   excess(a, b)        how far `a` is above `b`, or else 0, where both are unsigned
//   magnitude(a)        unsigned
//   times_q15(a, b)     a b / 2^15, rounded half up. They must not both be -2^15
#pragma once

#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

/// The most that `to_shorts` takes, since x86 converts what an int32 cannot hold to the least one.
inline constexpr float kLargestLevel = 0x1p30F;

inline constexpr int kShortLanes = 2 * kLanes;

/// The first `count` of kShortLanes int8s, and then zeros.
RUSHLIGHT_INLINE Shorts widen_to_shorts(const int8_t* from, int64_t count) {
#ifdef RUSHLIGHT_ISA_AVX512
  return reinterpret_cast<Shorts>(
      _mm512_maskz_cvtepi8_epi16(~0U, _mm256_maskz_loadu_epi8(_bzhi_u32(~0U, count), from)));
#else
  using Bytes [[gnu::vector_size(kShortLanes)]] = int8_t;
  Bytes bytes;
  if (count == kShortLanes) [[likely]] {
    __builtin_memcpy(&bytes, from, sizeof bytes);
  } else {
    const Ints first = load_first_bytes(from, count);
    __builtin_memcpy(&bytes, &first, sizeof bytes);
  }
#ifdef RUSHLIGHT_ISA_AVX2
  return reinterpret_cast<Shorts>(_mm256_cvtepi8_epi16(reinterpret_cast<__m128i>(bytes)));
#else
  return __builtin_convertvector(bytes, Shorts);
#endif
#endif
}

RUSHLIGHT_INLINE Shorts splat_shorts(int16_t value) { return Shorts{} + value; }
RUSHLIGHT_INLINE Shorts settled(Shorts v) {
  return reinterpret_cast<Shorts>(settled(reinterpret_cast<Ints>(v)));
}
RUSHLIGHT_INLINE Shorts positive_part(Shorts a) { return a > 0 ? a : 0; }

#ifdef RUSHLIGHT_ISA_PORTABLE

using WideShorts = int32_t __attribute__((vector_size(2 * kVectorBytes)));

RUSHLIGHT_INLINE Shorts to_shorts(Vec a, Vec b) {
  const auto whole = [](Vec v) RUSHLIGHT_INLINE_LAMBDA {
    const Vec rounder = splat(0x1.8p23F);  // Adding it leaves a whole number in the lowest bits.
    const Vec bounded =
        at_most(select(v > splat(INT16_MIN), v, splat(INT16_MIN)), splat(INT16_MAX));
    return reinterpret_cast<Shorts>(bounded + rounder);
  };
  return __builtin_shufflevector(whole(a), whole(b), 0, 2, 4, 6, 8, 10, 12, 14);
}
RUSHLIGHT_INLINE Ints to_bytes(Shorts a, Shorts b) {
  using Bytes [[gnu::vector_size(kVectorBytes)]] = int8_t;
  const auto bounded = [](Shorts v) RUSHLIGHT_INLINE_LAMBDA {
    v = v > INT8_MIN ? v : INT8_MIN;
    return reinterpret_cast<Bytes>(v < INT8_MAX ? v : INT8_MAX);
  };
  return reinterpret_cast<Ints>(__builtin_shufflevector(bounded(a), bounded(b), 0, 2, 4, 6, 8, 10,
                                                        12, 14, 16, 18, 20, 22, 24, 26, 28, 30));
}
RUSHLIGHT_INLINE Shorts add_saturated(Shorts a, Shorts b) {
  const Shorts most = INT16_MAX - positive_part(b), least = INT16_MIN - (b - positive_part(b));
  a = a < most ? a : most;
  return (a > least ? a : least) + b;
}
RUSHLIGHT_INLINE Shorts excess(Shorts a, Shorts b) {
  const auto x = reinterpret_cast<UnsignedShorts>(a), y = reinterpret_cast<UnsignedShorts>(b);
  return reinterpret_cast<Shorts>((x > y ? x : y) - y);
}
RUSHLIGHT_INLINE Shorts magnitude(Shorts a) {
  return a < 0 ? reinterpret_cast<Shorts>(-reinterpret_cast<UnsignedShorts>(a)) : a;
}
RUSHLIGHT_INLINE Shorts times_q15(Shorts a, Shorts b) {
#if defined(__wasm_simd128__)
  return __builtin_wasm_q15mulr_sat_s_i16x8(a, b);
#elif defined(__SSE2__)
  const auto low = reinterpret_cast<UnsignedShorts>(a) * reinterpret_cast<UnsignedShorts>(b);
  const auto high = reinterpret_cast<UnsignedShorts>(__builtin_ia32_pmulhw128(a, b));
  return reinterpret_cast<Shorts>(high + high + (((low >> 14) + 1) >> 1));
#else
  const WideShorts product =
      __builtin_convertvector(a, WideShorts) * __builtin_convertvector(b, WideShorts);
  return __builtin_convertvector((product + (1 << 14)) >> 15, Shorts);
#endif
}

#else

using ShortLanes = hn::Repartition<int16_t, Floats>;
using UnsignedShortLanes = hn::RebindToUnsigned<ShortLanes>;

template <class Lanes = ShortLanes>
RUSHLIGHT_INLINE hn::Vec<Lanes> in_lanes(Shorts v) {
  return hn::Vec<Lanes>{reinterpret_cast<decltype(hn::Vec<Lanes>().raw)>(v)};
}
RUSHLIGHT_INLINE Shorts as_shorts(auto v) { return reinterpret_cast<Shorts>(v.raw); }

RUSHLIGHT_INLINE Shorts add_saturated(Shorts a, Shorts b) {
  return as_shorts(hn::SaturatedAdd(in_lanes(a), in_lanes(b)));
}
RUSHLIGHT_INLINE Shorts excess(Shorts a, Shorts b) {
  return as_shorts(
      hn::SaturatedSub(in_lanes<UnsignedShortLanes>(a), in_lanes<UnsignedShortLanes>(b)));
}
RUSHLIGHT_INLINE Shorts magnitude(Shorts a) { return as_shorts(hn::Abs(in_lanes(a))); }
RUSHLIGHT_INLINE Shorts times_q15(Shorts a, Shorts b) {
  return as_shorts(hn::MulFixedPoint15(in_lanes(a), in_lanes(b)));
}

#if defined(RUSHLIGHT_ISA_AVX512)
/// x86 packs each 128 bits apart, which leaves groups of four bytes to be put back in order.
RUSHLIGHT_INLINE __m512i in_order(__m512i bytes) {
  const __m512i order = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  return _mm512_maskz_permutexvar_epi32(0xFFFF, order, bytes);
}
RUSHLIGHT_INLINE Shorts to_shorts(Vec a, Vec b) {
  return reinterpret_cast<Shorts>(_mm512_packs_epi32(_mm512_maskz_cvtps_epi32(0xFFFF, a.raw),
                                                     _mm512_maskz_cvtps_epi32(0xFFFF, b.raw)));
}
RUSHLIGHT_INLINE Ints to_bytes(Shorts a, Shorts b) {
  return reinterpret_cast<Ints>(in_order(_mm512_packs_epi16(in_lanes(a).raw, in_lanes(b).raw)));
}
#elif defined(RUSHLIGHT_ISA_AVX2)
RUSHLIGHT_INLINE __m256i in_order(__m256i bytes) {
  return _mm256_permutevar8x32_epi32(bytes, _mm256_set_epi32(7, 3, 6, 2, 5, 1, 4, 0));
}
RUSHLIGHT_INLINE Shorts to_shorts(Vec a, Vec b) {
  return reinterpret_cast<Shorts>(
      _mm256_packs_epi32(_mm256_cvtps_epi32(a.raw), _mm256_cvtps_epi32(b.raw)));
}
RUSHLIGHT_INLINE Ints to_bytes(Shorts a, Shorts b) {
  return reinterpret_cast<Ints>(in_order(_mm256_packs_epi16(in_lanes(a).raw, in_lanes(b).raw)));
}
#else
// FMAXNM takes a NaN to the least number, as x86's conversion does.
RUSHLIGHT_INLINE Shorts to_shorts(Vec a, Vec b) {
  const auto whole = [](Vec v) RUSHLIGHT_INLINE_LAMBDA {
    return vcvtnq_s32_f32(vmaxnmq_f32(v.raw, vdupq_n_f32(INT16_MIN)));
  };
  return reinterpret_cast<Shorts>(vqmovn_high_s32(vqmovn_s32(whole(a)), whole(b)));
}
RUSHLIGHT_INLINE Ints to_bytes(Shorts a, Shorts b) {
  return reinterpret_cast<Ints>(vqmovn_high_s16(vqmovn_s16(in_lanes(a).raw), in_lanes(b).raw));
}
#endif

#endif

RUSHLIGHT_END_ISA
