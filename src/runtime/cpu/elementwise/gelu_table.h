// GELU from a table in registers, in half the time of `gelu`. It is within 2^-22 of the true value,
// times x beyond 1, and zero below -5.44, so it serves only where small values are noise: after an
// integer layer.
#pragma once

#include "runtime/cpu/simd/functions.h"

#ifdef RUSHLIGHT_ISA_AVX512
RUSHLIGHT_BEGIN_ISA

/// Lane i has the quintic that interpolates the normal tail at Chebyshev's points within half a
/// step of i steps of 3/8. Its variable is in steps, and the highest power is first.
alignas(kAlignment) inline constexpr float kNormalTailTable[6][kLanes] = {
    {-7.22323675e-05F, -4.97470282e-05F, 9.57081056e-07F, 3.88484987e-05F, 4.33037094e-05F,
     2.43677969e-05F, 3.52748361e-06F, -7.09600135e-06F, -8.18328499e-06F, -5.34052924e-06F,
     -2.54765109e-06F, -9.56192707e-07F, -2.91785767e-07F, -7.3708847e-08F, -1.55868509e-08F, 0},
    {-1.28568342e-06F, -0.000325804605F, -0.000450453692F, -0.000339276245F, -0.000120737808F,
     5.3346128e-05F, 0.000120332094F, 0.000106763458F, 6.58448989e-05F, 3.14946046e-05F,
     1.21905841e-05F, 3.90159721e-06F, 1.04564879e-06F, 2.36593749e-07F, 4.54507294e-08F, 0},
    {0.00350669981F, 0.00280863466F, 0.00115795061F, -0.000494615524F, -0.00142290245F,
     -0.00152086292F, -0.00113329187F, -0.000658778241F, -0.000311617448F, -0.000122475874F,
     -4.04793936e-05F, -1.13362794e-05F, -2.70392479e-06F, -5.51311302e-07F, -9.63504334e-08F, 0},
    {-4.58180942e-08F, 0.00980451703F, 0.015879998F, 0.0167596471F, 0.0136601226F, 0.00906863902F,
     0.00502140867F, 0.00234853546F, 0.00093483238F, 0.000318234932F, 9.29566158e-05F,
     2.33537921e-05F, 5.05516664e-06F, 9.44033161e-07F, 1.52249669e-07F, 0},
    {-0.149603352F, -0.139445662F, -0.112926535F, -0.079453744F, -0.0485690981F, -0.0257948525F,
     -0.0119023696F, -0.00477156788F, -0.00166194316F, -0.000502919604F, -0.000132223402F,
     -3.02026783e-05F, -5.99390796e-06F, -1.0334802e-06F, -1.5481811e-07F, 0},
    {0.5F, 0.353830248F, 0.22662735F, 0.130294517F, 0.066807203F, 0.030396359F, 0.0122244712F,
     0.00433244789F, 0.00134989817F, 0.000369078713F, 8.8417466e-05F, 1.85368226e-05F,
     3.39770349e-06F, 5.44051034e-07F, 7.6051677e-08F, 0}};

/// The entries that the lowest four bits of each lane pick.
RUSHLIGHT_INLINE Vec entries_at(Vec bits, const float* table) {
  return Vec{_mm512_maskz_permutexvar_ps(0xFFFF, _mm512_castps_si512(bits.raw), load(table).raw)};
}
RUSHLIGHT_INLINE Bundle entries_at(const Bundle& bits, const float* table) {
  Bundle entries;
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kBundleSize; ++i) entries.parts[i] = entries_at(bits.parts[i], table);
  return entries;
}

template <class V>
RUSHLIGHT_INLINE V gelu_by_table(V x) {
  const Vec rounder = splat(0x1.8p23F);  // Adding it leaves a whole number in the lowest bits.
  const Vec per_step = splat(8.0F / 3);
  const V size = at_most(abs(x), splat(15 * 3.0F / 8));
  const V rounded = mul_add(size, per_step, rounder);
  const V rest = mul_add(size, per_step, rounder - rounded);
  V tail = entries_at(rounded, kNormalTailTable[0]);
  RUSHLIGHT_UNROLL
  for (int i = 1; i < 6; ++i) tail = mul_add(tail, rest, entries_at(rounded, kNormalTailTable[i]));
  return x * select(x < zeros(), tail, splat(1) - tail);
}

inline void apply_gelu_by_table(float* values, int64_t stride, int64_t rows, int64_t columns) {
  for (; rows > 0; --rows, values += stride) {
    for_each_bundle(columns, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      lanes.write(gelu_by_table(lanes.read(values + i)), values + i);
    });
  }
}

RUSHLIGHT_END_ISA
#endif
