// Passes over one row of floats, which softmax, the norms and attention share.
#pragma once

#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/functions.h"

RUSHLIGHT_BEGIN_ISA

/// The `join` of `start` and of `term(offset, lanes)` for each bundle or vector of a row.
template <class Term, class Join>
RUSHLIGHT_INLINE Vec reduce_row(int64_t begin, int64_t end, Vec start, const Term& term,
                                const Join& join) {
  Vec total = start;
  for_each_bundle(end - begin, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    total = join(total, joined(lanes.pad(term(begin + i, lanes), start), join));
  });
  return total;
}

/// Up to this many terms are added in float32, by `partial_sums`.
inline constexpr int64_t kSummedInFloats = 64 * kLanes;

/// A vector whose lanes add up to the sum of `term(offset, lanes)` over a part of a row.
template <class Term>
RUSHLIGHT_INLINE Vec partial_sums(int64_t begin, int64_t end, const Term& term) {
  return reduce_row(begin, end, zeros(), term,
                    [](Vec a, Vec b) RUSHLIGHT_INLINE_LAMBDA { return a + b; });
}

/// The sum of `term(offset, lanes)` over a row, whose error does not grow with its length.
template <class Term>
RUSHLIGHT_INLINE double sum_row(int64_t count, const Term& term) {
  double total = 0;
  for (int64_t i = 0; i < count; i += kSummedInFloats)
    total += sum_of_lanes(partial_sums(i, std::min(i + kSummedInFloats, count), term));
  return total;
}

/// The greatest of `term(offset, lanes)` over a row. It may ignore a NaN.
template <class Term>
RUSHLIGHT_INLINE float max_of_row(int64_t count, const Term& term) {
  return max_of_lanes(reduce_row(0, count, splat(-INFINITY), term,
                                 [](Vec a, Vec b)
                                     RUSHLIGHT_INLINE_LAMBDA { return at_least(a, b); }));
}

/// Writes e^(x - max), where `max` is at least every x, and gives the sum.
RUSHLIGHT_INLINE double exponentiate_row(const float* x, int64_t count, float max, float* out) {
  return sum_row(count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    const auto power = exp_in_range(lanes.read(x + i) - splat(max));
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
