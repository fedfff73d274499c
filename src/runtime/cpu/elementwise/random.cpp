#include <algorithm>
#include <numbers>

#include "format/split_mix.h"
#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

constexpr int kDraws = 128;

void draw_uniform(const TensorView& seed, int64_t first, float* to) {
  const auto start = static_cast<uint64_t>(*seed.as<int64_t>());
  for (int i = 0; i < kDraws; ++i)
    to[i] = static_cast<float>(static_cast<int32_t>(split_mix::output(start, first + i) >> 40)) *
            0x1p-24F;
}

// The logarithm of a normal float, by the series of 2 atanh((m - 1) / (m + 1)) for a mantissa
// near 1.
RUSHLIGHT_INLINE Vec series_log(Vec x) {
  constexpr uint32_t kRootOfHalf = 0x3F3504F3;
  const Ints exponent = (as_ints(x) - kRootOfHalf) & 0xFF800000U;
  const Vec mantissa = as_floats(as_ints(x) - exponent);
  const Vec s = (mantissa - splat(1)) / (mantissa + splat(1));
  return mul_add(to_floats(exponent), splat(std::numbers::ln2_v<float> * 0x1p-23F),
                 s * polynomial(s * s, {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2}));
}

// The cosine of part of a turn, by Taylor's series for the sine of up to a quarter turn.
RUSHLIGHT_INLINE Vec cos_of_turn(Vec turn) {
  const Vec x = (abs(turn - splat(0.5F)) - splat(0.25F)) * splat(2 * std::numbers::pi_v<float>);
  return x * polynomial(x * x,
                        {-1.0F / 39916800, 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6, 1});
}

void draw_floats(const Op::Random& op, int64_t first, int64_t count) {
  float drawn[kDraws];
  draw_uniform(op.seed, first, drawn);
  if (op.distribution == Distribution::kNormal) {
    float turns[kDraws];
    draw_uniform(*op.second_seed, first, turns);
    for (int i = 0; i < kDraws; i += kLanes) {
      const Vec squared = splat(-2) * series_log(splat(1) - load(drawn + i));
      store(sqrt(at_least(squared, splat(0x1p-24F))) * cos_of_turn(load(turns + i)), drawn + i);
    }
  }
  std::copy_n(drawn, count, op.out.as<float>() + first);
}

}  // namespace

Step& random(const Op::Random& op, Planner& planner) {
  const auto draw = [&op](Range blocks, Scratch&) {
    const int64_t end = std::min(blocks.end * kDraws, op.length);
    int64_t first = blocks.begin * kDraws;
    if (op.distribution != Distribution::kBits) {
      for (; first < end; first += kDraws)
        draw_floats(op, first, std::min<int64_t>(kDraws, end - first));
      return;
    }
    const auto seed = static_cast<uint64_t>(*op.seed.as<int64_t>());
    for (uint64_t* out = op.out.as<uint64_t>(); first < end; ++first)
      out[first] = split_mix::output(seed, first);
  };
  return planner.step(planner.ranges_of(ceil_div<int64_t>(op.length, kDraws)), draw);
}

RUSHLIGHT_END_ISA
