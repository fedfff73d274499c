// The part of an epilogue that runs in registers.
#pragma once

#include "runtime/cpu/elementwise/epilogue.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

/// Calls `function(sum, offset, lanes)` for each vector in the first `rows` rows of a tile, where
/// `offset` is its place among rows `stride` apart. `last` covers the last vector of a row.
template <int kRows, int kVectors, class Lanes, class Function>
RUSHLIGHT_INLINE void for_each_acc(Vec (&acc)[kRows][kVectors], int64_t rows, int64_t stride,
                                   const Lanes& last, const Function& function) {
  RUSHLIGHT_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (row >= rows) continue;
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors - 1; ++v) {
      function(acc[row][v], row * stride + v * kLanes, AllLanes());
    }
    function(acc[row][kVectors - 1], row * stride + (kVectors - 1) * kLanes, last);
  }
}

template <int kRows, int kVectors, class Lanes>
RUSHLIGHT_INLINE void add_to_acc(Vec (&acc)[kRows][kVectors], int64_t rows, const Lanes& last,
                                 const float* terms, int64_t stride) {
  for_each_acc(acc, rows, stride, last,
               [&](Vec& sum, int64_t offset, const auto& lanes)
                   RUSHLIGHT_INLINE_LAMBDA { sum = sum + lanes.read(terms + offset); });
}

template <int kRows, int kVectors, class Function>
RUSHLIGHT_INLINE void for_each_value(Vec (&acc)[kRows][kVectors], const Function& function) {
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) function(acc[i / kVectors][i % kVectors]);
}

template <int kRows, int kVectors>
RUSHLIGHT_INLINE void clamp_acc(Vec (&acc)[kRows][kVectors], float low, float high) {
  const Vec lows = splat(low), highs = splat(high);
  for_each_value(acc, [&](Vec& sum) RUSHLIGHT_INLINE_LAMBDA { sum = clamp(sum, lows, highs); });
}

template <int kRows, int kVectors>
RUSHLIGHT_INLINE void apply_hardswish(Vec (&acc)[kRows][kVectors]) {
  // Volatile, or GCC would hoist these out of the K loop and spill accumulators to hold them.
  static const volatile float kConstants[] = {3, 0, 6, 1.0F / 6};
  const Vec three = splat(kConstants[0]), zero = splat(kConstants[1]);
  const Vec six = splat(kConstants[2]), sixth = splat(kConstants[3]);
  for_each_value(acc, [&](Vec& sum) RUSHLIGHT_INLINE_LAMBDA {
    sum = sum * (clamp(sum + three, zero, six) * sixth);
  });
}

/// With a slope for each column, or `only` if `slopes` is null.
template <int kRows, int kVectors, class Lanes>
RUSHLIGHT_INLINE void apply_leaky(Vec (&acc)[kRows][kVectors], const Lanes& last, float only,
                                  const float* slopes) {
  static const volatile float kZero = 0;
  const Vec zero = splat(kZero);
  RUSHLIGHT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Vec slope = slopes == nullptr  ? splat(only)
                      : v < kVectors - 1 ? load(slopes + v * kLanes)
                                         : last.read(slopes + v * kLanes);
    RUSHLIGHT_UNROLL
    for (auto& sums : acc) sums[v] = select(zero < sums[v], sums[v], sums[v] * slope);
  }
}

/// Applies the post-ops to a tile, and stores its first `rows` rows at `row` and `column`.
template <int kRows, int kVectors, class Lanes>
RUSHLIGHT_INLINE void store_tile(Vec (&acc)[kRows][kVectors], int64_t rows, const Lanes& last,
                                 const PostOps& post_ops, float* out, int64_t out_stride,
                                 int64_t row, int64_t column) {
  if (post_ops.residual != nullptr) {
    add_to_acc(acc, rows, last, post_ops.residual + row * post_ops.residual_stride + column,
               post_ops.residual_stride);
  }
  if (post_ops.activation == Activation::kClamp) {
    clamp_acc(acc, post_ops.low, post_ops.high);
  } else if (post_ops.activation == Activation::kHardswish) {
    apply_hardswish(acc);
  } else if (post_ops.activation == Activation::kLeaky) {
    apply_leaky(acc, last, post_ops.low,
                post_ops.slopes != nullptr ? post_ops.slopes + column : nullptr);
  }
  out += row * out_stride + column;
  for_each_acc(acc, rows, out_stride, last,
               [&](Vec& sum, int64_t offset, const auto& lanes)
                   RUSHLIGHT_INLINE_LAMBDA { lanes.write(sum, out + offset); });
}

RUSHLIGHT_END_ISA
