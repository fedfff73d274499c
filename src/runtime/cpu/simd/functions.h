// Elementary functions of vectors. Each passes on a NaN and takes infinities to their limits.
// The polynomials are minimax fits for relative error, highest power first. V is Vec or Bundle.
#pragma once

#include <numbers>

#include "runtime/cpu/simd/bundle.h"

RUSHLIGHT_BEGIN_ISA

template <class V, int kCount>
RUSHLIGHT_INLINE V polynomial(V x, const float (&coefficients)[kCount]) {
  V sum = mul_add(splat(coefficients[0]), x, splat(coefficients[1]));
  RUSHLIGHT_UNROLL
  for (int i = 2; i < kCount; ++i) sum = mul_add(sum, x, splat(coefficients[i]));
  return sum;
}

/// The same after a leading coefficient of 1, which leaves a multiplier free for one step.
template <class V, int kCount>
RUSHLIGHT_INLINE V monic(V x, const float (&coefficients)[kCount]) {
  V sum = x + splat(coefficients[0]);
  RUSHLIGHT_UNROLL
  for (int i = 1; i < kCount; ++i) sum = mul_add(sum, x, splat(coefficients[i]));
  return sum;
}

/// Adding this to a small number rounds it to a whole n, and leaves n + 127 in the lowest bits,
/// where shift_to_exponent makes 2^n of it.
inline constexpr float kExponentRounder = 0x1.8p23F + 127;

/// ln 2 in two parts, the first so short that its product with an exponent is exact.
inline constexpr float kLn2Head = 0.693359375F, kLn2Tail = -2.12194440e-4F;

/// e^(x - n ln 2), where that power is within ln 2 / 2 of zero.
template <class V>
RUSHLIGHT_INLINE V exp_of_remainder(V x, V n) {
  const V r = mul_add(n, splat(-kLn2Tail), mul_add(n, splat(-kLn2Head), x));
  return polynomial(r,
                    {0.00829022937F, 0.0418983884F, 0.166676402F, 0.499991447F, 0.999999702F, 1});
}

/// e^x for x up to 89, except that it is 0 below 1e-38 and infinite above 2.4e38.
template <class V>
RUSHLIGHT_INLINE V exp_in_range(V x) {
  x = at_least(x, splat(-88));
  const V rounded = mul_add(x, splat(std::numbers::log2e_v<float>), splat(kExponentRounder));
  return exp_of_remainder(x, rounded - splat(kExponentRounder)) * shift_to_exponent(rounded);
}

RUSHLIGHT_INLINE Vec exp(Vec x) {
  x = clamp(x, splat(-105), splat(89));
  const Vec rounder = splat(kExponentRounder);
  const Vec n = mul_add(x, splat(std::numbers::log2e_v<float>), rounder) - rounder;
  // 2^n comes in two halves, which reach the subnormals and the very largest floats.
  const Vec half = mul_add(n, splat(0.5F), rounder);
  const Vec rest = n - (half - rounder) + rounder;
  return exp_of_remainder(x, n) * shift_to_exponent(half) * shift_to_exponent(rest);
}

template <class V>
RUSHLIGHT_INLINE V one_plus_exp(V x) {
  return splat(1) + exp_in_range(at_most(x, splat(89)));
}
template <class V>
RUSHLIGHT_INLINE V sigmoid(V x) {
  return splat(1) / one_plus_exp(zeros() - x);
}
template <class V>
RUSHLIGHT_INLINE V silu(V x) {
  return x / one_plus_exp(zeros() - x);
}

RUSHLIGHT_INLINE Vec tanh(Vec x) {
  const Vec size = abs(x);
  const Vec near = size * polynomial(x * x, {-0.00565998862F, 0.0205909871F, -0.0537210666F,
                                             0.133311272F, -0.333332598F, 1});
  const Vec far = splat(1) - splat(2) / one_plus_exp(size + size);
  return copy_sign(select(size < splat(0.625F), near, far), x);
}

/// The chance that a standard normal variable exceeds x, which is not negative.
template <class V>
RUSHLIGHT_INLINE V normal_tail(V x) {
  // It is e^(-x^2 / 2) times a rational function, whose leading factor is in the power's fit.
  x = at_most(x, splat(13.27F));  // Here the power of two becomes zero.
  const V square = x * x;
  const V rounded =
      mul_add(square, splat(-0.5F * std::numbers::log2e_v<float>), splat(kExponentRounder));
  const V n = rounded - splat(kExponentRounder);
  const V rest = mul_add(n, splat(2 * kLn2Tail), mul_add(n, splat(2 * kLn2Head), square));
  const V power = polynomial(rest, {-0.000103448299F, 0.0010451326F, -0.0083118998F, 0.0498675794F,
                                    -0.199474665F, 0.398949482F});
  return monic(x, {10.1023229F, 46.3047781F, 112.246113F, 130.200661F}) *
         shift_to_exponent(rounded) * power /
         monic(x, {10.1034055F, 47.286023F, 122.598673F, 172.450878F, 103.886965F});
}

RUSHLIGHT_INLINE Vec erf(Vec x) {
  const Vec size = abs(x);
  const Vec near =
      size * polynomial(x * x, {7.85386073e-05F, -0.000801019371F, 0.00518832775F, -0.0268538129F,
                                0.112835854F, -0.37612626F, 1.12837911F});
  const Vec tail = normal_tail(size * splat(std::numbers::sqrt2_v<float>));
  return copy_sign(select(size < splat(1), near, mul_add(tail, splat(-2), splat(1))), x);
}

template <class V>
RUSHLIGHT_INLINE V gelu(V x) {
  const V tail = normal_tail(abs(x));
  return x * select(x < zeros(), tail, splat(1) - tail);
}

/// (1 + tanh u) / 2 is the sigmoid of 2u, which loses nothing to cancellation.
template <class V>
RUSHLIGHT_INLINE V gelu_tanh(V x) {
  constexpr double kSlope = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / one_plus_exp(x * mul_add(x * x, splat(kSlope * 0.044715), splat(kSlope)));
}

RUSHLIGHT_INLINE Vec hardsigmoid(Vec x) {
  return clamp(x + splat(3), zeros(), splat(6)) * splat(1.0F / 6);
}
RUSHLIGHT_INLINE Vec hardswish(Vec x) { return x * hardsigmoid(x); }

RUSHLIGHT_INLINE Vec negate(Vec x) { return x * splat(-1); }

// `round` goes to the nearest whole number, ties to even.
#ifdef RUSHLIGHT_ISA_PORTABLE
RUSHLIGHT_INLINE Vec round(Vec x) {
  const Vec whole = splat(0x1p23F);  // From here on, every float is whole.
  return select(abs(x) < whole, copy_sign(abs(x) + whole - whole, x), x);
}
RUSHLIGHT_INLINE Vec floor(Vec x) {
  const Vec nearest = round(x);
  return select(nearest > x, nearest - splat(1), nearest);
}
RUSHLIGHT_INLINE Vec ceil(Vec x) { return negate(floor(negate(x))); }
RUSHLIGHT_INLINE Vec trunc(Vec x) { return copy_sign(floor(abs(x)), x); }
#else
RUSHLIGHT_INLINE Vec round(Vec x) { return hn::Round(x); }
RUSHLIGHT_INLINE Vec floor(Vec x) { return hn::Floor(x); }
RUSHLIGHT_INLINE Vec ceil(Vec x) { return hn::Ceil(x); }
RUSHLIGHT_INLINE Vec trunc(Vec x) { return hn::Trunc(x); }
#endif

/// 2^x, from `near_zero`, which gives it for powers within a half of zero. The instruction sets
/// differ only in results below 2^-126 and above 2^127.
template <class Function>
RUSHLIGHT_INLINE Vec exp2_by(Vec x, const Function& near_zero) {
#ifdef RUSHLIGHT_ISA_AVX512
  const Vec rest = Vec{_mm512_maskz_reduce_ps(0xFFFF, x.raw, _MM_FROUND_NO_EXC)};
  return Vec{_mm512_maskz_scalef_ps(0xFFFF, near_zero(rest).raw, (x - rest).raw)};
#else
  x = clamp(x, splat(-127), splat(128));
  const Vec whole = round(x);
  return near_zero(x - whole) * shift_to_exponent(whole + splat(kExponentRounder));
#endif
}

RUSHLIGHT_END_ISA
