// The polynomials and range reductions from which elementary functions of Doubles are made.
#pragma once

#include <bit>
#include <numbers>
#include <utility>

#include "runtime/cpu/simd/doubles.h"

RUSHLIGHT_BEGIN_ISA

/// Adding this to a number below 2^51 rounds it to a whole one, which is left in the lowest bits.
inline constexpr double kWholeRounder = 0x1.8p52;

/// What a function gives for an argument that it does not cover.
RUSHLIGHT_INLINE Doubles declined() { return splat_double(NAN); }

RUSHLIGHT_INLINE Doubles mul_add(Doubles a, double b, Doubles c) {
  return mul_add(a, splat_double(b), c);
}

/// Highest power first. The odd and the even powers are two chains, which halves the latency.
template <int kCount>
RUSHLIGHT_INLINE Doubles polynomial(Doubles x, const double (&coefficients)[kCount]) {
  const Doubles square = x * x;
  Doubles sums[2] = {splat_double(coefficients[0]), splat_double(coefficients[1])};
  RUSHLIGHT_UNROLL
  for (int i = 2; i < kCount; ++i) {
    sums[i % 2] = mul_add(sums[i % 2], square, splat_double(coefficients[i]));
  }
  return mul_add(sums[kCount % 2], x, sums[1 - kCount % 2]);
}

struct PowerOfTwo {
  Doubles exponent;
  Doubles value;
};

/// The one whose exponent is nearest to `exponent`, which is within 1,022 of zero.
RUSHLIGHT_INLINE PowerOfTwo nearest_power_of_two(Doubles exponent) {
  const Doubles rounded = exponent + (kWholeRounder + 1023);
  return {rounded - (kWholeRounder + 1023), as_doubles(as_bits(rounded) << 52)};
}

/// The one within a factor of sqrt(2) of x, which is positive and normal.
RUSHLIGHT_INLINE PowerOfTwo power_of_two_near(Doubles x) {
  constexpr uint64_t kShift =
      std::bit_cast<uint64_t>(1.0) - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  const DoubleBits biased = (as_bits(x) + kShift) >> 52;
  return {as_doubles(biased | std::bit_cast<uint64_t>(0x1p52)) - (0x1p52 + 1023),
          as_doubles(biased << 52)};
}

/// x - n pi, where 2n is whole and below 2^24.
RUSHLIGHT_INLINE Doubles less_multiple_of_pi(Doubles x, Doubles n) {
  // Pi comes in three parts, the first two so short that their products with n are exact.
  const Doubles rest = mul_add(n, -0x1.10b461p-29, mul_add(n, -0x1.921fb54p+1, x));
  return mul_add(n, -0x1.a62633145c06ep-57, rest);
}

RUSHLIGHT_END_ISA
