// Vectors of integers, as wide as Vec. The compiler's own operators serve on every instruction set.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "base/half.h"
#include "format/panels.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr int kVectorBytes = 4 * kLanes;
inline constexpr int kVectorsPerPanel = kPanelWidth / kLanes;

/// int32s, held unsigned so that their sums wrap. Or any bytes.
using Ints = uint32_t __attribute__((vector_size(kVectorBytes)));
using Shorts = int16_t __attribute__((vector_size(kVectorBytes)));
using UnsignedShorts = uint16_t __attribute__((vector_size(kVectorBytes)));
using SignedInts = int32_t __attribute__((vector_size(kVectorBytes)));
using RawFloats = float __attribute__((vector_size(kVectorBytes)));

RUSHLIGHT_INLINE Ints splat_ints(uint32_t value) { return Ints{} + value; }
RUSHLIGHT_INLINE Ints load_ints(const void* from) {
  Ints v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}
RUSHLIGHT_INLINE void store_ints(Ints v, void* to) { __builtin_memcpy(to, &v, sizeof v); }

/// Up to a vector of bytes, and then zeros.
RUSHLIGHT_INLINE Ints load_first_bytes(const int8_t* from, int64_t count) {
#ifdef RUSHLIGHT_ISA_AVX512
  return reinterpret_cast<Ints>(_mm512_maskz_loadu_epi8(_bzhi_u64(~uint64_t{0}, count), from));
#else
  // In registers: a load that gathers several stores waits until they have reached the cache.
  using Quarter = std::conditional_t<kLanes == 8, uint64_t, uint32_t>;
  using Quarters [[gnu::vector_size(kVectorBytes)]] = Quarter;
  const auto quarter = [&](int64_t at) RUSHLIGHT_INLINE_LAMBDA {
    Quarter bytes = 0;
    if (at + kLanes <= count) {
      __builtin_memcpy(&bytes, from + at, kLanes);
    } else {
      for (int64_t i = count - 1; i >= at; --i) bytes = bytes << 8 | static_cast<uint8_t>(from[i]);
    }
    return bytes;
  };
  return reinterpret_cast<Ints>(
      Quarters{quarter(0), quarter(kLanes), quarter(2 * kLanes), quarter(3 * kLanes)});
#endif
}

RUSHLIGHT_INLINE Ints load_bytes(const int8_t* from, int64_t count) {
  if (kHasLaneMasks) return load_first_bytes(from, std::min<int64_t>(count, kVectorBytes));
  return count >= kVectorBytes ? load_ints(from) : load_first_bytes(from, count);
}

/// Up to a vector of bytes.
RUSHLIGHT_INLINE void store_first_bytes(Ints bytes, int64_t count, int8_t* to) {
#ifdef RUSHLIGHT_ISA_AVX512
  _mm512_mask_storeu_epi8(to, _bzhi_u64(~uint64_t{0}, count), reinterpret_cast<__m512i>(bytes));
#else
  if (count == kVectorBytes) [[likely]]
    return store_ints(bytes, to);
  int8_t from[kVectorBytes];
  store_ints(bytes, from);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) __builtin_memcpy(to + i, from + i, kLanes);
  copy_first(from + i, to + i, count - i);
#endif
}

RUSHLIGHT_INLINE Ints splat_bytes(uint8_t byte) { return splat_ints(byte * 0x0101'0101U); }

/// Four bytes, in every lane.
RUSHLIGHT_INLINE Ints splat_word(const void* from) {
  uint32_t word = 0;
  __builtin_memcpy(&word, from, sizeof word);
  return splat_ints(word);
}

RUSHLIGHT_INLINE uint32_t sum_of_lanes(Ints v) {
  uint32_t sum = 0;
#ifdef RUSHLIGHT_ISA_PORTABLE
  for (int i = 0; i < kLanes; ++i) sum += v[i];
#else
  using Raw = decltype(hn::Vec<Words>().raw);
  sum = hn::GetLane(hn::SumOfLanes(Words(), hn::Vec<Words>{reinterpret_cast<Raw>(v)}));
#endif
  return sum;
}

/// Every other int8, sign-extended.
RUSHLIGHT_INLINE Shorts odd_bytes(Ints v) { return reinterpret_cast<Shorts>(v) >> 8; }
RUSHLIGHT_INLINE Shorts even_bytes(Ints v) {  // These have more throughput than shifts.
  return ((reinterpret_cast<Shorts>(v) & 0xFF) ^ 0x80) - 0x80;
}

/// Every other uint8.
RUSHLIGHT_INLINE Shorts even_unsigned_bytes(Ints v) { return reinterpret_cast<Shorts>(v) & 0xFF; }
RUSHLIGHT_INLINE Shorts odd_unsigned_bytes(Ints v) {
  return reinterpret_cast<Shorts>(reinterpret_cast<UnsignedShorts>(v) >> 8);
}

RUSHLIGHT_INLINE Vec to_floats(Ints v) {
  return Vec{__builtin_convertvector(reinterpret_cast<SignedInts>(v), RawFloats)};
}

/// The same bits as the other type.
RUSHLIGHT_INLINE Vec as_floats(Ints v) { return Vec{reinterpret_cast<RawFloats>(v)}; }
RUSHLIGHT_INLINE Ints as_ints(Vec v) {
#ifdef RUSHLIGHT_ISA_PORTABLE
  return reinterpret_cast<Ints>(v);
#else
  return reinterpret_cast<Ints>(v.raw);
#endif
}

/// The same vector, which the compiler must have in a register by here. Between the stages of a
/// register tile, that keeps GCC from mixing them up until it moves the accumulators about.
RUSHLIGHT_INLINE Ints settled(Ints v) {
#if defined(RUSHLIGHT_ISA_NEON)
  __asm__ volatile("" : "+w"(v));
#elif !defined(RUSHLIGHT_ISA_PORTABLE)
  __asm__ volatile("" : "+v"(v));
#endif
  return v;
}
RUSHLIGHT_INLINE Vec settled(Vec v) { return as_floats(settled(as_ints(v))); }

/// The same pointer or index, through which the compiler cannot load early, or reuse what it has
/// loaded.
template <class T>
RUSHLIGHT_INLINE T opaque(T place) {
  __asm__ volatile("" : "+r"(place));
  return place;
}

/// Lane `k` of each group of `width` lanes, in all of that group. `width` is a power of two.
RUSHLIGHT_INLINE Vec spread_in_groups(Vec v, int width, int k) {
#ifdef RUSHLIGHT_ISA_PORTABLE
  return Vec{v[k], v[(1 & -width) + k], v[(2 & -width) + k], v[(3 & -width) + k]};
#else
  const hn::RebindToSigned<Floats> ints;
  const auto lanes = (hn::Iota(ints, 0) & hn::Set(ints, -width)) + hn::Set(ints, k);
  return hn::TableLookupLanes(v, hn::IndicesFromVec(Floats(), lanes));
#endif
}

/// For whole numbers that an int32 holds.
RUSHLIGHT_INLINE Ints to_ints(Vec v) {
  return reinterpret_cast<Ints>(
      __builtin_convertvector(reinterpret_cast<RawFloats>(as_ints(v)), SignedInts));
}

RUSHLIGHT_INLINE Vec load_f16(const uint16_t* from) {
#ifdef RUSHLIGHT_ISA_PORTABLE
  return Vec{f16_to_float(from[0]), f16_to_float(from[1]), f16_to_float(from[2]),
             f16_to_float(from[3])};
#else
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(Floats(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#endif
}

RUSHLIGHT_INLINE void store_f16(Vec v, uint16_t* to) {
#ifdef RUSHLIGHT_ISA_PORTABLE
  for (int i = 0; i < kLanes; ++i) to[i] = float_to_f16(v[i]);
#else
  const hn::Rebind<hwy::float16_t, Floats> halves;
  hn::StoreU(hn::DemoteTo(halves, v), halves, reinterpret_cast<hwy::float16_t*>(to));
#endif
}

/// From float32, or from the bits of float16.
RUSHLIGHT_INLINE Vec read_floats(const auto& lanes, const float* from) { return lanes.read(from); }
RUSHLIGHT_INLINE Vec read_floats(AllLanes /*lanes*/, const uint16_t* from) {
  return load_f16(from);
}
RUSHLIGHT_INLINE Vec read_floats(const FirstLanes& lanes, const uint16_t* from) {
  uint16_t halves[kLanes] = {};
  lanes.copy(from, halves);
  return load_f16(halves);
}

RUSHLIGHT_END_ISA
