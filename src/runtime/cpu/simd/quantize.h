// Vectors of floats to int8 and back, rounded exactly as format/quantization.h has it.
//
//   nearest(v)           the nearest whole numbers, ties to even
//   widen_int8(lanes, from)   int8s as int32s
//   store_int8(v, to)    saturates and truncates, and a NaN gives -128. Given an array of four
//                        vectors, it stores them end to end, at much less than four times the cost
#pragma once

#include <bit>
#include <cstdint>

#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/shorts.h"

RUSHLIGHT_BEGIN_ISA

#ifdef RUSHLIGHT_ISA_PORTABLE

RUSHLIGHT_INLINE Vec nearest(Vec v) { return round(v); }

RUSHLIGHT_INLINE Ints widen_int8(AllLanes /*lanes*/, const int8_t* from) {
  return reinterpret_cast<Ints>(SignedInts{from[0], from[1], from[2], from[3]});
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

RUSHLIGHT_INLINE Ints widen_int8(AllLanes /*lanes*/, const int8_t* from) {
  const auto bytes = hn::LoadU(hn::Rebind<int8_t, Floats>(), from);
  return reinterpret_cast<Ints>(hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes).raw);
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
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), in_order(bytes));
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

RUSHLIGHT_INLINE Ints widen_int8(const FirstLanes& lanes, const int8_t* from) {
#ifdef RUSHLIGHT_ISA_AVX512
  return reinterpret_cast<Ints>(_mm512_maskz_cvtepi8_epi32(0xFFFF, lanes.read_bytes(from)));
#else
  int8_t bytes[kLanes] = {};
  lanes.copy(from, bytes);
  return widen_int8(AllLanes(), bytes);
#endif
}

// As floats, for the `lanes` of vector.h.
RUSHLIGHT_INLINE Vec read_int8(const auto& lanes, const int8_t* from) {
  return to_floats(widen_int8(lanes, from));
}
RUSHLIGHT_INLINE Vec load_int8(const int8_t* from) { return read_int8(AllLanes(), from); }
RUSHLIGHT_INLINE void write_int8(AllLanes /*lanes*/, Vec v, int8_t* to) { store_int8(v, to); }

RUSHLIGHT_INLINE void write_int8(const FirstLanes& lanes, Vec v, int8_t* to) {
  int8_t bytes[kLanes];
  store_int8(v, bytes);
  lanes.write_bytes(bytes, to);
}

/// Rounds four vectors, adds a zero point and saturates, to give a vector of int8s. That takes
/// fewer instructions in integers than in floats.
RUSHLIGHT_INLINE Ints pack_levels(const Vec (&v)[4], int16_t zero_point) {
  return to_bytes(add_saturated(to_shorts(v[0], v[1]), splat_shorts(zero_point)),
                  add_saturated(to_shorts(v[2], v[3]), splat_shorts(zero_point)));
}

/// The int8s of kVectors vectors, of which the last may be partial.
template <int kVectors>
class RowOfBytes {
 public:
  /// A vector of int8s has this much room for each row that it holds.
  static constexpr int kRoom = std::bit_ceil(unsigned{kVectors}) * kLanes;

  RUSHLIGHT_INLINE explicit RowOfBytes(AllLanes /*last*/) : last_(kLanes) {}
  RUSHLIGHT_INLINE explicit RowOfBytes(const FirstLanes& last) : last_(last.count()) {}

  /// Stores row `kRow` of those in `bytes`.
  template <int kRow>
  RUSHLIGHT_INLINE void write(Ints bytes, int8_t* to) const {
#ifdef RUSHLIGHT_ISA_AVX512
    const auto all = reinterpret_cast<__m512i>(bytes);
    if constexpr (kRoom == 16) {
      _mm_mask_storeu_epi8(to, mask(), _mm512_maskz_extracti32x4_epi32(0xF, all, kRow));
    } else if constexpr (kRoom == 32) {
      _mm256_mask_storeu_epi8(to, mask(), _mm512_maskz_extracti64x4_epi64(0xF, all, kRow));
    } else {
      _mm512_mask_storeu_epi8(to, mask(), all);
    }
#else
    const int8_t* from = reinterpret_cast<const int8_t*>(&bytes) + kRow * kRoom;
    if (last_ == kLanes) {
      __builtin_memcpy(to, from, kVectors * kLanes);
    } else {
      __builtin_memcpy(to, from, kWhole);
      copy_first(from + kWhole, to + kWhole, last_);
    }
#endif
  }

 private:
  static constexpr int kWhole = (kVectors - 1) * kLanes;

  RUSHLIGHT_INLINE uint64_t mask() const { return ~uint64_t{0} >> (64 - kWhole - last_); }

  int64_t last_;
};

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
