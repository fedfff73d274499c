// Sines and cosines of floats, which some networks take of every activation.
#pragma once

#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/simd/double_math.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr float kMaxEstimatedAngle = 0x1p24F;

/// The sine or cosine of a float below kMaxEstimatedAngle, within 2^-43 relatively.
template <bool kIsCosine>
RUSHLIGHT_INLINE Doubles estimate_sine(Doubles x) {
  constexpr double kPhase = kIsCosine ? 0.5 : 0;
  const Doubles rounded =
      kIsCosine ? mul_add(x, std::numbers::inv_pi, splat_double(kPhase)) + kWholeRounder
                : mul_add(x, std::numbers::inv_pi, splat_double(kWholeRounder));
  const Doubles n = rounded - kWholeRounder - kPhase;
#ifdef RUSHLIGHT_ISA_PORTABLE
  const Doubles r = less_multiple_of_pi(x, n);
#else  // The first difference is exact, if it is fused.
  const Doubles r = mul_add(n, -0x1.1a62633145c07p-53, mul_add(n, -std::numbers::pi, x));
#endif
  Doubles slope = splat_double(1.5411194278303235e-10);
  RUSHLIGHT_UNROLL
  for (const double coefficient :
       {-2.5030266460313165e-08, 2.7556952869227765e-06, -0.00019841266682628128,
        0.008333333320355765, -0.16666666666466623, 0.9999999999999496})
    slope = mul_add(slope, r * r, splat_double(coefficient));
  return as_doubles(as_bits(r * slope) ^ as_bits(rounded) << 63);
}

/// For `sin` and `cos`. Each result is the reference's, bit for bit.
bool apply_sine(const Runs& runs);

RUSHLIGHT_END_ISA
