// Vectors of floats to int8 and back, rounded exactly as format/quantization.h has it.
//
//   nearest(v)           the nearest whole numbers, ties to even
//   load_int8(from)      kLanes int8s as floats
//   store_int8(v, to)    saturates and truncates, and a NaN gives -128. Given an array of four
//                        vectors, it stores them end to end, at much less than four times the cost
#pragma once

#include <cstdint>

#include "runtime/cpu/simd/functions.h"

RUSHLIGHT_BEGIN_ISA

#ifdef RUSHLIGHT_ISA_PORTABLE

RUSHLIGHT_INLINE Vec nearest(Vec v) { return round(v); }

RUSHLIGHT_INLINE Vec load_int8(const int8_t* from) {
  return __builtin_convertvector((Mask{from[0], from[1], from[2], from[3]}), Vec);
}

RUSHLIGHT_INLINE void store_int8(Vec v, int8_t* to) {
  const Vec bounded = at_most(select(v > splat(-128), v, splat(-128)), splat(127));
  const Mask whole = __builtin_convertvector(bounded, Mask);
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kLanes; ++i) to[i] = static_cast<int8_t>(whole[i]);
}

RUSHLIGHT_INLINE void store_int8(const Vec (&v)[4], int8_t* to) {
  RUSHLIGHT_UNROLL
  for (int i = 0; i < 4; ++i) store_int8(v[i], to + i * kLanes);
}

#else

RUSHLIGHT_INLINE Vec nearest(Vec v) { return hn::Round(v); }

RUSHLIGHT_INLINE Vec load_int8(const int8_t* from) {
  const auto bytes = hn::LoadU(hn::Rebind<int8_t, Floats>(), from);
  return hn::ConvertTo(Floats(), hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes));
}

// Integers that saturate to the right int8s. x86 converts a NaN, and whatever is out of range, to
// the least int32. Arm's conversion saturates, and its FMAXNM drops a quiet NaN.
#if defined(RUSHLIGHT_ISA_NEON)
RUSHLIGHT_INLINE int32x4_t to_saturate(Vec v) {
  return vcvtq_s32_f32(vmaxnmq_f32(v.raw, vdupq_n_f32(-128)));
}
#elif defined(RUSHLIGHT_ISA_AVX512)
RUSHLIGHT_INLINE __m512i to_saturate(Vec v) {
  return _mm512_maskz_cvttps_epi32(0xFFFF, at_most(v, splat(127)).raw);
}
/// x86 packs each 128 bits apart, which leaves groups of four bytes to be put back in order.
RUSHLIGHT_INLINE __m512i in_order(__m512i bytes) {
  const __m512i order = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  return _mm512_maskz_permutexvar_epi32(0xFFFF, order, bytes);
}
#else
RUSHLIGHT_INLINE __m256i to_saturate(Vec v) {
  return _mm256_cvttps_epi32(at_most(v, splat(127)).raw);
}
#endif

RUSHLIGHT_INLINE void store_int8(Vec v, int8_t* to) {
  const hn::Rebind<int8_t, Floats> bytes;
  hn::StoreU(hn::DemoteTo(bytes, hn::Vec<hn::RebindToSigned<Floats> >{to_saturate(v)}), bytes, to);
}

RUSHLIGHT_INLINE void store_int8(const Vec (&v)[4], int8_t* to) {
  const auto a = to_saturate(v[0]), b = to_saturate(v[1]);
  const auto c = to_saturate(v[2]), d = to_saturate(v[3]);
#if defined(RUSHLIGHT_ISA_NEON)
  vst1q_s8(to, vqmovn_high_s16(vqmovn_s16(vqmovn_high_s32(vqmovn_s32(a), b)),
                               vqmovn_high_s32(vqmovn_s32(c), d)));
#elif defined(RUSHLIGHT_ISA_AVX512)
  const __m512i bytes = _mm512_packs_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
  _mm512_storeu_si512(to, in_order(bytes));
#else
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
  const __m256i order = _mm256_set_epi32(7, 3, 6, 2, 5, 1, 4, 0);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(bytes, order));
#endif
}

#endif

/// This is `quantized` without the saturation, which `store_int8` adds.
RUSHLIGHT_INLINE Vec to_levels(Vec x, Vec reciprocal, Vec zero_point) {
  return nearest(x * reciprocal) + zero_point;
}

RUSHLIGHT_INLINE Vec from_levels(Vec q, Vec scale, Vec zero_point) {
  return (q - zero_point) * scale;
}

// The same loads and stores for the `lanes` of vector.h.
RUSHLIGHT_INLINE Vec read_int8(AllLanes /*lanes*/, const int8_t* from) { return load_int8(from); }
RUSHLIGHT_INLINE void write_int8(AllLanes /*lanes*/, Vec v, int8_t* to) { store_int8(v, to); }

RUSHLIGHT_INLINE Vec read_int8(const FirstLanes& lanes, const int8_t* from) {
#ifdef RUSHLIGHT_ISA_AVX512
  const __m512i whole = _mm512_maskz_cvtepi8_epi32(0xFFFF, lanes.read_bytes(from));
  return Vec{_mm512_maskz_cvtepi32_ps(0xFFFF, whole)};
#else
  int8_t bytes[kLanes] = {};
  lanes.copy(from, bytes);
  return load_int8(bytes);
#endif
}

RUSHLIGHT_INLINE void write_int8(const FirstLanes& lanes, Vec v, int8_t* to) {
  int8_t bytes[kLanes];
  store_int8(v, bytes);
  lanes.write_bytes(bytes, to);
}

/// Stores `levels(offset, lanes)` for each vector of a row of `count` int8s.
template <class Levels>
RUSHLIGHT_INLINE void write_int8_row(int64_t count, int8_t* to, const Levels& levels) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    Vec four[4];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < 4; ++n) four[n] = levels(i + n * kLanes, AllLanes());
    store_int8(four, to + i);
  }
  for_each_vector(count - i, [&](int64_t rest, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    write_int8(lanes, levels(i + rest, lanes), to + i + rest);
  });
}

RUSHLIGHT_END_ISA
