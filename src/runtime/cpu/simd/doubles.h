// Vectors of doubles, as wide as Vec and so with half its lanes. The compiler's own operators serve
// on every instruction set, and take a plain number for either operand.
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr int kDoubleLanes = kLanes / 2;

using Doubles = double __attribute__((vector_size(8 * kDoubleLanes)));
using DoubleBits = uint64_t __attribute__((vector_size(8 * kDoubleLanes)));

RUSHLIGHT_INLINE Doubles splat_double(double value) { return value - Doubles{}; }
RUSHLIGHT_INLINE Doubles load(const double* from) {
  Doubles v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}
RUSHLIGHT_INLINE void store(Doubles v, double* to) { __builtin_memcpy(to, &v, sizeof v); }

/// The same bits as the other type.
RUSHLIGHT_INLINE DoubleBits as_bits(Doubles v) { return reinterpret_cast<DoubleBits>(v); }
RUSHLIGHT_INLINE Doubles as_doubles(DoubleBits v) { return reinterpret_cast<Doubles>(v); }

RUSHLIGHT_INLINE Doubles abs(Doubles v) { return as_doubles(as_bits(v) & ~uint64_t{0} >> 1); }
RUSHLIGHT_INLINE Doubles copy_sign(Doubles magnitude, Doubles sign) {
  return as_doubles(as_bits(abs(magnitude)) | (as_bits(sign) & uint64_t{1} << 63));
}

/// A NaN is passed on.
RUSHLIGHT_INLINE Doubles clamp(Doubles v, double low, double high) {
  const Doubles floor = splat_double(low), ceiling = splat_double(high);
  v = floor > v ? floor : v;
  return ceiling < v ? ceiling : v;
}

/// The lanes of a Vec.
struct Widened {
  Doubles low;
  Doubles high;
};

#ifdef RUSHLIGHT_ISA_PORTABLE
RUSHLIGHT_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) { return a * b + c; }
RUSHLIGHT_INLINE Doubles sqrt(Doubles v) { return Doubles{std::sqrt(v[0]), std::sqrt(v[1])}; }
RUSHLIGHT_INLINE double sum_of_lanes(Doubles v) { return v[0] + v[1]; }

using FourDoubles = double __attribute__((vector_size(32)));
RUSHLIGHT_INLINE Widened widened(Vec v) {
  const FourDoubles all = __builtin_convertvector(v, FourDoubles);
  return {Doubles{all[0], all[1]}, Doubles{all[2], all[3]}};
}
RUSHLIGHT_INLINE Vec narrowed(Doubles low, Doubles high) {
  return __builtin_convertvector(__builtin_shufflevector(low, high, 0, 1, 2, 3), Vec);
}
RUSHLIGHT_INLINE Doubles load_widened(const float* from) { return Doubles{from[0], from[1]}; }
RUSHLIGHT_INLINE void store_narrowed(Doubles v, float* to) {
  for (int i = 0; i < kDoubleLanes; ++i) to[i] = static_cast<float>(v[i]);
}

RUSHLIGHT_INLINE bool all_lanes(Mask mask) {
  const auto halves = reinterpret_cast<DoubleBits>(mask);
  return (halves[0] & halves[1]) == ~uint64_t{0};
}
#else
using DoubleTag = hn::Repartition<double, Floats>;
RUSHLIGHT_INLINE hn::Vec<DoubleTag> to_highway(Doubles v) { return hn::Vec<DoubleTag>{v}; }

RUSHLIGHT_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) {
  return hn::MulAdd(to_highway(a), to_highway(b), to_highway(c)).raw;
}
RUSHLIGHT_INLINE Doubles sqrt(Doubles v) { return hn::Sqrt(to_highway(v)).raw; }
RUSHLIGHT_INLINE double sum_of_lanes(Doubles v) {
  return hn::GetLane(hn::SumOfLanes(DoubleTag(), to_highway(v)));
}

RUSHLIGHT_INLINE Widened widened(Vec v) {
  const hn::Half<Floats> half;
  return {hn::PromoteTo(DoubleTag(), hn::LowerHalf(half, v)).raw,
          hn::PromoteTo(DoubleTag(), hn::UpperHalf(half, v)).raw};
}
RUSHLIGHT_INLINE Vec narrowed(Doubles low, Doubles high) {
  const hn::Half<Floats> half;
  return hn::Combine(Floats(), hn::DemoteTo(half, to_highway(high)),
                     hn::DemoteTo(half, to_highway(low)));
}
RUSHLIGHT_INLINE Doubles load_widened(const float* from) {
  return hn::PromoteTo(DoubleTag(), hn::LoadU(hn::Half<Floats>(), from)).raw;
}
RUSHLIGHT_INLINE void store_narrowed(Doubles v, float* to) {
  const hn::Half<Floats> half;
  hn::StoreU(hn::DemoteTo(half, to_highway(v)), half, to);
}

RUSHLIGHT_INLINE bool all_lanes(Mask mask) { return hn::AllTrue(Floats(), mask); }
#endif

RUSHLIGHT_END_ISA
