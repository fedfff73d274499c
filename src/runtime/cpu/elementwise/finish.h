// The part of an epilogue that runs in registers.
#pragma once

#include "runtime/cpu/elementwise/epilogue.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

/// Calls `function(sum, offset, lanes)` for each vector in the first `rows` rows of a tile, where
/// `offset` is its place among rows `stride` apart. `last` covers the last vector of a row.
template <int kRows, int kVectors, class Lanes, class Function>
RUSHLIGHT_INLINE void for_each_sum(Vec (&sums)[kRows][kVectors], int64_t rows, int64_t stride,
                                   const Lanes& last, const Function& function) {
  RUSHLIGHT_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (row >= rows) continue;
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors - 1; ++v) {
      function(sums[row][v], row * stride + v * kLanes, AllLanes());
    }
    function(sums[row][kVectors - 1], row * stride + (kVectors - 1) * kLanes, last);
  }
}

template <int kRows, int kVectors, class Lanes>
RUSHLIGHT_INLINE void add_to_sums(Vec (&sums)[kRows][kVectors], int64_t rows, const Lanes& last,
                                  const float* terms, int64_t stride) {
  for_each_sum(sums, rows, stride, last,
               [&](Vec& sum, int64_t offset, const auto& lanes)
                   RUSHLIGHT_INLINE_LAMBDA { sum = sum + lanes.read(terms + offset); });
}

/// Finishes a tile of sums and stores its first `rows` rows at `row` and `column` of a block.
template <int kRows, int kVectors, class Lanes>
RUSHLIGHT_INLINE void finish_and_store(Vec (&sums)[kRows][kVectors], int64_t rows,
                                       const Lanes& last, const Finish& finish, float* out,
                                       int64_t out_stride, int64_t row, int64_t column) {
  if (finish.residual != nullptr) {
    add_to_sums(sums, rows, last, finish.residual + row * finish.residual_stride + column,
                finish.residual_stride);
  }
  if (finish.activation == Activation::kClamp) {
    const Vec low = splat(finish.low);
    const Vec high = splat(finish.high);
    for_each_sum(sums, kRows, 0, last, [&](Vec& sum, int64_t, const auto&) RUSHLIGHT_INLINE_LAMBDA {
      sum = clamp(sum, low, high);
    });
  } else if (finish.activation == Activation::kHardswish) {
    // Were these known, GCC would keep them in registers all through a product, and spill its sums.
    static const volatile float kConstants[] = {3, 0, 6, 1.0F / 6};
    const Vec three = splat(kConstants[0]), zero = splat(kConstants[1]);
    const Vec six = splat(kConstants[2]), sixth = splat(kConstants[3]);
    for_each_sum(sums, kRows, 0, last, [&](Vec& sum, int64_t, const auto&) RUSHLIGHT_INLINE_LAMBDA {
      sum = sum * (clamp(sum + three, zero, six) * sixth);
    });
  }
  out += row * out_stride + column;
  for_each_sum(sums, rows, out_stride, last,
               [&](Vec& sum, int64_t offset, const auto& lanes)
                   RUSHLIGHT_INLINE_LAMBDA { lanes.write(sum, out + offset); });
}

RUSHLIGHT_END_ISA
