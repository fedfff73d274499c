// Passes over one row of floats, which softmax, the norms and attention share.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/functions.h"

RUSHLIGHT_BEGIN_ISA

/// Replaces `total` by `step(total, offset, lanes)` for each vector of a row, in four chains that
/// run side by side, and gives the `join` of those.
template <class Step, class Join>
RUSHLIGHT_INLINE Vec fold_row(int64_t begin, int64_t end, Vec start, const Step& step,
                              const Join& join) {
  Vec totals[4] = {start, start, start, start};
  int64_t i = begin;
  for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
    RUSHLIGHT_UNROLL
    for (int n = 0; n < 4; ++n) totals[n] = step(totals[n], i + n * kLanes, AllLanes());
  }
  for (; i + kLanes <= end; i += kLanes) totals[0] = step(totals[0], i, AllLanes());
  if (i < end) totals[1] = step(totals[1], i, FirstLanes(end - i));
  return join(join(totals[0], totals[1]), join(totals[2], totals[3]));
}

/// The sum of `term(offset, lanes)` over a row, whose error does not grow with its length.
template <class Term>
RUSHLIGHT_INLINE double sum_row(int64_t count, const Term& term) {
  constexpr int64_t kChunk = 64 * kLanes;
  double total = 0;
  for (int64_t i = 0; i < count; i += kChunk) {
    total += sum_of_lanes(fold_row(
        i, std::min(i + kChunk, count), zeros(),
        [&](Vec sum, int64_t offset, auto lanes)
            RUSHLIGHT_INLINE_LAMBDA { return sum + lanes.pad(term(offset, lanes), zeros()); },
        [](Vec a, Vec b) RUSHLIGHT_INLINE_LAMBDA { return a + b; }));
  }
  return total;
}

/// The greatest of `term(offset, lanes)` over a row. It may overlook a NaN.
template <class Term>
RUSHLIGHT_INLINE float max_of_row(int64_t count, const Term& term) {
  const Vec lowest = splat(-INFINITY);
  return max_of_lanes(fold_row(
      0, count, lowest,
      [&](Vec peak, int64_t offset, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        return at_least(peak, lanes.pad(term(offset, lanes), lowest));
      },
      [](Vec a, Vec b) RUSHLIGHT_INLINE_LAMBDA { return at_least(a, b); }));
}

/// Writes e^(x - peak), where `peak` is at least every x, and gives the sum.
inline double exponentiate_row(const float* x, int64_t count, float peak, float* out) {
  return sum_row(count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    const Vec power = exp_in_range(lanes.read(x + i) - splat(peak));
    lanes.write(power, out + i);
    return power;
  });
}

RUSHLIGHT_INLINE void scale_row(float* row, int64_t count, float factor) {
  for_each_vector(count, [=](int64_t i, auto lanes) {
    lanes.write(lanes.read(row + i) * splat(factor), row + i);
  });
}

RUSHLIGHT_END_ISA
