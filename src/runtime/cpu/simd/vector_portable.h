// The primitives of vector.h on the compiler's own vectors, which become SSE2, NEON, WebAssembly
// SIMD or scalars as the target allows. Highway's fallback has a single lane under GCC 12.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

using Vec = float __attribute__((vector_size(16)));
using Mask = int32_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));

RUSHLIGHT_INLINE Vec splat(float value) { return Vec{value, value, value, value}; }
RUSHLIGHT_INLINE Vec load(const float* from) {
  Vec v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
RUSHLIGHT_INLINE void store(Vec v, float* to) { std::memcpy(to, &v, sizeof v); }
RUSHLIGHT_INLINE Mask first_lanes(int64_t count) {
  return Mask{0, 1, 2, 3} < static_cast<int32_t>(count);
}
RUSHLIGHT_INLINE Vec select(Mask mask, Vec yes, Vec no) { return mask ? yes : no; }

RUSHLIGHT_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }
RUSHLIGHT_INLINE void accumulate(Vec& sum, Vec a, Vec b) { sum += a * b; }
RUSHLIGHT_INLINE Vec abs(Vec v) { return std::bit_cast<Vec>(std::bit_cast<Words>(v) & ~0U >> 1); }
RUSHLIGHT_INLINE Vec sqrt(Vec v) {
  return Vec{std::sqrt(v[0]), std::sqrt(v[1]), std::sqrt(v[2]), std::sqrt(v[3])};
}
RUSHLIGHT_INLINE Vec copy_sign(Vec magnitude, Vec sign) {
  return std::bit_cast<Vec>(std::bit_cast<Words>(abs(magnitude)) |
                            (std::bit_cast<Words>(sign) & 1U << 31));
}
RUSHLIGHT_INLINE Vec shift_to_exponent(Vec v) {
  return std::bit_cast<Vec>(std::bit_cast<Words>(v) << 23);
}

RUSHLIGHT_INLINE Vec at_least(Vec v, Vec bound) { return bound > v ? bound : v; }
RUSHLIGHT_INLINE Vec at_most(Vec v, Vec bound) { return bound < v ? bound : v; }

RUSHLIGHT_INLINE float sum_of_lanes(Vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }
RUSHLIGHT_INLINE float max_of_lanes(Vec v) { return std::max({v[0], v[1], v[2], v[3]}); }
RUSHLIGHT_INLINE Vec even_lanes(Vec low, Vec high) {
  return __builtin_shufflevector(low, high, 0, 2, 4, 6);
}
RUSHLIGHT_INLINE Vec odd_lanes(Vec low, Vec high) {
  return __builtin_shufflevector(low, high, 1, 3, 5, 7);
}

RUSHLIGHT_END_ISA
