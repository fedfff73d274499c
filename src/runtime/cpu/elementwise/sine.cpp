// Ziv's method, as in rounded_functions.cpp. A sine cannot overflow, and is subnormal only where it
// equals its argument, so the bits that rounding drops show by themselves whether it is near a tie.
#include "runtime/cpu/elementwise/sine.h"

#include "runtime/cpu/elementwise/run_loops.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// An estimate is one long chain, so several are interleaved where there are registers to spare.
constexpr int kVectorsAtOnce = kRegisters >= 32 ? 4 : 2;
constexpr int64_t kAnglesAtOnce = int64_t{kVectorsAtOnce} * kLanes;

// Rounding drops 29 bits. Of these units, the estimate's error is at most 2^10.
constexpr uint32_t kTie = 1U << 28;
constexpr uint32_t kMargin = 1U << 11;

// In each lane, how far the dropped bits are above a tie less the margin, modulo 2^29.
RUSHLIGHT_INLINE Ints past_tie(Doubles first, Doubles second) {
  const auto words = [](Doubles v)
                         RUSHLIGHT_INLINE_LAMBDA { return as_floats(reinterpret_cast<Ints>(v)); };
  return (as_ints(even_lanes(words(first), words(second))) + (kMargin - kTie)) & (2 * kTie - 1);
}

template <bool kIsCosine>
bool each_sine(const Runs& runs) {
  const auto* x = static_cast<const float*>(runs.operands[0]);
  auto* result = static_cast<float*>(runs.result);
  const NextTile next = *runs.next;
  const int64_t whole = runs.count & -kAnglesAtOnce;
  for (int64_t i = 0; i < whole; i += kAnglesAtOnce) {
    Doubles sines[2 * kVectorsAtOnce];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < 2 * kVectorsAtOnce; ++j)
      sines[j] = estimate_sine<kIsCosine>(load_widened(x + i + j * kDoubleLanes));
    Ints nearest = ~Ints{}, largest = {};
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kVectorsAtOnce; ++j) {
      next.fetch(i + j * kLanes);
      const Ints distance = past_tie(sines[2 * j], sines[2 * j + 1]);
      const Ints size = as_ints(abs(load(x + i + j * kLanes)));  // A NaN's is the largest.
      nearest = distance < nearest ? distance : nearest;
      largest = size > largest ? size : largest;
    }
    const Ints doubts =
        (nearest - 2 * kMargin) | (std::bit_cast<uint32_t>(kMaxEstimatedAngle) - 1 - largest);
    if (all_lanes(to_floats(doubts >> 31) == zeros())) [[likely]] {
      RUSHLIGHT_UNROLL
      for (int j = 0; j < 2 * kVectorsAtOnce; ++j)
        store_narrowed(sines[j], result + i + j * kDoubleLanes);
    } else {
      for (int64_t at = i; at < i + kAnglesAtOnce; ++at)
        result[at] = static_cast<float>(reference::apply_real(runs.operation.op, x[at], 0, 0));
    }
  }
  return whole == runs.count ||
         finish_runs(each_sine<kIsCosine>, runs, whole, kAnglesAtOnce, {{4}, 4});
}

}  // namespace

bool apply_sine(const Runs& runs) {
  return runs.operation.op == ScalarOp::kCos ? each_sine<true>(runs) : each_sine<false>(runs);
}

RUSHLIGHT_END_ISA
