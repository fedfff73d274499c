#include "runtime/cpu/elementwise/quantize_rows.h"

#include <bit>
#include <utility>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/interleave.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/quantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The extremes of some vectors and zero.
struct Extremes {
  Vec low;
  Vec high;
  Vec probe;  // Zero, until it meets something that is not finite.

  RUSHLIGHT_INLINE static Extremes none() { return {zeros(), zeros(), zeros()}; }
  RUSHLIGHT_INLINE void add(Vec v) { add(v, v, v); }
  // `witness` must not be finite if one of the vectors was NaN.
  RUSHLIGHT_INLINE void add(Vec least, Vec greatest, Vec witness) {
    low = at_most(low, least);
    high = at_least(high, greatest);
    probe = mul_add(witness, zeros(), probe);
  }
  RUSHLIGHT_INLINE Affine affine() const {
    return affine_spanning(-max_of_lanes(negate(low)), max_of_lanes(high) + sum_of_lanes(probe));
  }
};

RUSHLIGHT_INLINE Extremes extremes_of(const float* x, int64_t count) {
  constexpr int kChains = 4;
  const Extremes none = Extremes::none();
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
  for (int n = 1; n < kChains; ++n) all.add(chains[n].low, chains[n].high, chains[n].probe);
  return all;
}

template <int kDistance>
constexpr int partner_lane(int lane) {
  return lane ^ kDistance;
}
template <int kDistance>
constexpr int sign_lane(int lane) {
  return (lane & kDistance) == 0 ? lane : kLanes + lane;
}

// The stages of `hadamard_transform` that stay within a vector. A product with 1 or -1 is exact, so
// it does not matter whether it is fused.
template <int kDistance = 1>
RUSHLIGHT_INLINE Vec with_lanes_mixed(Vec v) {
  if constexpr (kDistance == kLanes) {
    return v;
  } else {
    const Ints bits = as_ints(v);
    const Ints partners = shuffled<uint32_t, partner_lane<kDistance>>(bits, bits);
    const Ints signs =
        shuffled<uint32_t, sign_lane<kDistance>>(as_ints(splat(1)), as_ints(splat(-1)));
    return with_lanes_mixed<2 * kDistance>(mul_add(v, as_floats(signs), as_floats(partners)));
  }
}

// Stores the rotated row, and returns its extremes.
RUSHLIGHT_INLINE Extremes rotate_row(const float* x, const float* factors, int64_t count,
                                     float* to) {
  constexpr int kVectors = kRotationBlock / kLanes;
  Extremes all = Extremes::none();
  int64_t i = 0;
  for (; i + kRotationBlock <= count; i += kRotationBlock) {
    Vec v[kVectors];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kVectors; ++n)
      v[n] = with_lanes_mixed(load(x + i + n * kLanes) * load(factors + i + n * kLanes));
    RUSHLIGHT_UNROLL
    for (int stage = 0; stage < std::countr_zero(unsigned{kVectors}); ++stage) {
      RUSHLIGHT_UNROLL
      for (int n = 0; n < kVectors; ++n) {
        if ((n >> stage & 1) != 0) continue;
        const Vec a = v[n], b = v[n + (1 << stage)];
        v[n] = a + b;
        v[n + (1 << stage)] = a - b;
      }
    }
    Vec least = v[0], greatest = v[0];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kVectors; ++n) {
      store(v[n], to + i + n * kLanes);
      if (n == 0) continue;
      least = at_most(least, v[n]);
      greatest = at_least(greatest, v[n]);
    }
    // An element that was not finite has spread to the whole block.
    all.add(least, greatest, v[0]);
  }
  for_each_vector(count - i, [&](int64_t rest, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const Vec v = lanes.read(x + i + rest) * lanes.read(factors + i + rest);
    store(v, to + i + rest);
    all.add(v);
  });
  return all;
}

}  // namespace

[[gnu::noinline]] Affine RowQuantizer::add(const float* x, int8_t* to) {
  Affine affine;
  if (factors_ == nullptr) {
    affine = extremes_of(x, count_).affine();
  } else {
    std::swap(rotated_[0], rotated_[1]);
    affine = rotate_row(x, factors_, count_, rotated_[0]).affine();
    x = rotated_[0];
  }
  const float reciprocal = 1 / affine.scale;
  finish();
  waiting_ = {x, to, count_, reciprocal, affine.zero_point};
  return affine;
}

[[gnu::noinline]] void RowQuantizer::finish() const {
  const Row row = waiting_;
  const Vec reciprocal = splat(row.reciprocal);
  int64_t i = 0;
  for (; i + kVectorBytes <= row.count; i += kVectorBytes) {
    Vec levels[4];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < 4; ++n) levels[n] = load(row.x + i + n * kLanes) * reciprocal;
    store_ints(pack_levels(levels, static_cast<int16_t>(row.zero_point)), row.to + i);
  }
  for_each_vector(row.count - i, [&](int64_t rest, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
    const Vec x = lanes.read(row.x + i + rest);
    write_int8(lanes, to_levels(x, reciprocal, splat(row.zero_point)), row.to + i + rest);
  });
}

Step& quantize_rows(const Op::QuantizeRows& op, Planner& planner) {
  LoopNest& rows = nest_of(planner, {&op.x, &op.out, &op.scales, &op.zero_points});
  rows.add_leading(op.x.rank - 1);
  const int64_t count = op.x.shape().back();
  const auto buffer =
      planner.scratch.add<float>(op.factors == nullptr ? 0 : RowQuantizer::buffer_size(count));
  return planner.step(planner.ranges_of(rows.count()), [&op, &rows, count, buffer](
                                                           Range positions, Scratch& scratch) {
    RowQuantizer quantizer(count, op.factors != nullptr ? op.factors->as<float>() : nullptr,
                           buffer.in(scratch));
    rows.for_each(positions, [&](const Offsets& at) {
      const Affine affine = quantizer.add(op.x.as<float>() + at[0], op.out.as<int8_t>() + at[1]);
      op.scales.as<float>()[at[2]] = affine.scale;
      op.zero_points.as<float>()[at[3]] = affine.zero_point;
    });
    quantizer.finish();
  });
}

RUSHLIGHT_END_ISA
