#include <cmath>

#include "format/quantization.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The extremes of some vectors and zero.
struct Extremes {
  Vec low;
  Vec high;
  Vec probe;  // Zero, until it meets something that is not finite.

  RUSHLIGHT_INLINE void add(Vec v) {
    low = at_most(low, v);
    high = at_least(high, v);
    probe = mul_add(v, zeros(), probe);
  }
};

Affine choose_affine(const float* x, int64_t count) {
  constexpr int kChains = 4;
  const Extremes none = {zeros(), zeros(), zeros()};
  Extremes chains[kChains] = {none, none, none, none};
  int64_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kChains; ++n) chains[n].add(load(x + i + n * kLanes));
  }
  Extremes& all = chains[0];
  for_each_vector(count - i, [&](int64_t rest, const auto& lanes)
                                 RUSHLIGHT_INLINE_LAMBDA { all.add(lanes.read(x + i + rest)); });
  RUSHLIGHT_UNROLL
  for (int n = 1; n < kChains; ++n) {
    all.add(chains[n].low + chains[n].probe);
    all.add(chains[n].high);
  }
  return affine_spanning(-max_of_lanes(negate(all.low)),
                         max_of_lanes(all.high) + sum_of_lanes(all.probe));
}

void quantize_row(const float* x, int64_t count, Affine affine, int8_t* to) {
  const Vec reciprocal = splat(1 / affine.scale);
  const Vec zero_point = splat(affine.zero_point);
  write_int8_row(count, to, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    return to_levels(lanes.read(x + i), reciprocal, zero_point);
  });
}

}  // namespace

Step& quantize_rows(const Op::QuantizeRows& op, Planner& planner) {
  LoopNest& rows = nest_of(planner, {&op.x, &op.out, &op.scales, &op.zero_points});
  rows.add_leading(op.x.rank - 1);
  return rows.plan(planner, [&op](const Offsets& at) {
    const float* x = op.x.as<float>() + at[0];
    const int64_t count = op.x.shape().back();
    const Affine affine = choose_affine(x, count);
    quantize_row(x, count, affine, op.out.as<int8_t>() + at[1]);
    op.scales.as<float>()[at[2]] = affine.scale;
    op.zero_points.as<float>()[at[3]] = affine.zero_point;
  });
}

RUSHLIGHT_END_ISA
