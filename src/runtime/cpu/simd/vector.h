// Vec, a vector of kLanes floats, with the arithmetic and comparison operators and these:
//
//   splat, load, store          no alignment is needed
//   first_lanes, select         a Mask, which comparisons give too, and its use
//   mul_add(a, b, c)            a * b + c, rounded once where the CPU can
//   accumulate(sum, a, b)       the same in place, for the accumulators of a register tile
//   abs, sqrt, copy_sign
//   shift_to_exponent           the lowest nine bits become the sign and exponent
//   at_least, at_most           a NaN in the first operand is passed on; the bound is not a NaN
//   sum_of_lanes, max_of_lanes  the maximum may overlook a NaN
//   even_lanes, odd_lanes       of two vectors laid end to end
#pragma once

#include <cstdint>

#include "runtime/cpu/simd/target.h"

#ifdef RUSHLIGHT_ISA_PORTABLE
#include "runtime/cpu/simd/vector_portable.h"
#else
#include "runtime/cpu/simd/vector_highway.h"
#endif

RUSHLIGHT_BEGIN_ISA

RUSHLIGHT_INLINE Vec zeros() { return splat(0); }
RUSHLIGHT_INLINE Vec clamp(Vec v, Vec low, Vec high) { return at_most(at_least(v, low), high); }

/// The sum of each two adjacent lanes, of two vectors laid end to end.
RUSHLIGHT_INLINE Vec pair_sums(Vec low, Vec high) {
  return even_lanes(low, high) + odd_lanes(low, high);
}

/// These pass on a NaN in either operand.
RUSHLIGHT_INLINE Vec maximum(Vec a, Vec b) { return select(b == b, at_least(a, b), b); }
RUSHLIGHT_INLINE Vec minimum(Vec a, Vec b) { return select(b == b, at_most(a, b), b); }

/// Prefetches a line into the second-level cache. The address need not be valid.
RUSHLIGHT_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
}

/// Also takes the line from any other core that holds it.
RUSHLIGHT_INLINE void prefetch_to_write(uintptr_t address) {
#if defined(RUSHLIGHT_ISA_AVX2) || defined(RUSHLIGHT_ISA_AVX512)
  __asm__ volatile("prefetchw (%0)" : : "r"(address));  // A CPU without it does nothing.
#else
  __builtin_prefetch(reinterpret_cast<const void*>(address), 1);  // NOLINT(*-int-to-ptr)
#endif
}

/// Reads and writes whole vectors. Code that is generic over this and FirstLanes handles the end
/// of a row with no second copy of its arithmetic.
struct AllLanes {
  RUSHLIGHT_INLINE explicit AllLanes(int64_t /*count*/ = kLanes) {}
  RUSHLIGHT_INLINE static Vec read(const float* from) { return load(from); }
  RUSHLIGHT_INLINE static void write(Vec v, float* to) { store(v, to); }
  RUSHLIGHT_INLINE static Vec pad(Vec v, Vec /*filler*/) { return v; }
};

/// Copies up to kLanes elements in pieces of fixed size, because a call of memcpy would spill every
/// vector register.
template <class T>
RUSHLIGHT_INLINE void copy_first(const T* from, T* to, int64_t count) {
  RUSHLIGHT_UNROLL
  for (int piece = kLanes; piece > 0; piece /= 2) {
    if ((count & piece) == 0) continue;
    const int64_t done = count & -2 * piece & (kLanes - 1);
    __builtin_memcpy(to + done, from + done, piece * sizeof(T));
    if (piece == kLanes) return;
  }
}

#ifndef RUSHLIGHT_ISA_AVX512
RUSHLIGHT_LEAF Vec load_first(const float* from, int64_t count) {
  // In registers: a load that gathers several stores waits until they have reached the cache.
  using Quad = float __attribute__((vector_size(16)));
  const auto quad = [](const float* at, int64_t n) RUSHLIGHT_INLINE_LAMBDA {
    if (n >= 4) return Quad{at[0], at[1], at[2], at[3]};
    if (n == 3) return Quad{at[0], at[1], at[2], 0};
    return n == 2 ? Quad{at[0], at[1], 0, 0} : n == 1 ? Quad{at[0], 0, 0, 0} : Quad{};
  };
#ifdef RUSHLIGHT_ISA_AVX2
  const Quad high = count > 4 ? quad(from + 4, count - 4) : Quad{};
  return Vec{__builtin_shufflevector(quad(from, count), high, 0, 1, 2, 3, 4, 5, 6, 7)};
#else
  return Vec(quad(from, count));
#endif
}

RUSHLIGHT_LEAF void store_first(Vec v, float* to, int64_t count) {
  float lanes[kLanes];
  store(v, lanes);
  copy_first(lanes, to, count);
}
#endif

/// Touches only the first `count` floats, from 0 to kLanes. The other lanes read as zero.
class FirstLanes {
 public:
  RUSHLIGHT_INLINE explicit FirstLanes(int64_t count) : mask_(first_lanes(count)), count_(count) {}

#ifdef RUSHLIGHT_ISA_AVX512
  RUSHLIGHT_INLINE Vec read(const float* from) const {
    return hn::MaskedLoad(mask_, Floats(), from);
  }
  RUSHLIGHT_INLINE void write(Vec v, float* to) const { hn::BlendedStore(v, mask_, Floats(), to); }
  RUSHLIGHT_INLINE __m128i read_bytes(const void* from) const {
    return _mm_maskz_loadu_epi8(mask_.raw, from);
  }
  RUSHLIGHT_INLINE void write_bytes(const int8_t (&bytes)[kLanes], int8_t* to) const {
    _mm_mask_storeu_epi8(to, mask_.raw, _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes)));
  }
#else
  RUSHLIGHT_INLINE Vec read(const float* from) const {
#ifdef RUSHLIGHT_ISA_AVX2
    // Where the other lanes lie in the next page, CPUs may be slow to ignore them, and qemu faults.
    constexpr uintptr_t kPage = 4096;
    if (count_ > 0 && reinterpret_cast<uintptr_t>(from) % kPage <= kPage - sizeof(Vec)) [[likely]] {
      return Vec{_mm256_maskload_ps(from, _mm256_castps_si256(mask_.raw))};
    }
#endif
    return load_first(from, count_);
  }
  // AVX2's masked store is slower than this on AMD's CPUs.
  RUSHLIGHT_INLINE void write(Vec v, float* to) const { store_first(v, to, count_); }
  RUSHLIGHT_INLINE void write_bytes(const int8_t (&bytes)[kLanes], int8_t* to) const {
    copy(bytes, to);
  }
#endif
  /// Puts `filler` in the other lanes.
  RUSHLIGHT_INLINE Vec pad(Vec v, Vec filler) const { return select(mask_, v, filler); }

  RUSHLIGHT_INLINE int64_t count() const { return count_; }

  template <class T>
  RUSHLIGHT_INLINE void copy(const T* from, T* to) const {
    copy_first(from, to, count_);
  }

 private:
  Mask mask_;
  int64_t count_;
};

/// Calls `function(offset, lanes)` for each vector of a row of `count` floats.
template <class Function>
RUSHLIGHT_INLINE void for_each_vector(int64_t count, const Function& function) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) function(i, AllLanes());
  if (i < count) function(i, FirstLanes(count - i));
}

RUSHLIGHT_END_ISA
