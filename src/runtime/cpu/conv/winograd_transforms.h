// Winograd's F(4, 3): four outputs of a three-tap filter from six products.
//
// The polynomials are evaluated at 0, ±kNear, ±kFar and infinity. These points round several times
// better than the usual ±1 and ±2, and with fused multiply-adds they cost no more.
#pragma once

#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {

inline constexpr int kTaps = 3, kOutputs = 4, kPoints = 6;
inline constexpr double kNear = 0.625, kFar = 1.5;
inline constexpr double kNear2 = kNear * kNear, kFar2 = kFar * kFar;
/// Those between 0 and infinity, in the transforms' order.
inline constexpr double kInnerPoints[] = {kNear, -kNear, kFar, -kFar};

/// Keeps GCC from working out each of a transform's addresses ahead, and then spilling them.
template <class T>
RUSHLIGHT_INLINE T* opaque(T* pointer) {
  __asm__("" : "+r"(pointer));
  return pointer;
}

RUSHLIGHT_INLINE Vec times_plus(double factor, Vec a, Vec b) {
  return mul_add(splat(static_cast<float>(factor)), a, b);
}

struct FilterTransform {
  static constexpr int kFrom = kTaps, kTo = kPoints;

  RUSHLIGHT_INLINE static void apply(const Vec (&g)[kFrom], Vec (&u)[kTo]) {
    const Vec near = times_plus(kNear2, g[2], g[0]);
    const Vec far = times_plus(kFar2, g[2], g[0]);
    u[0] = g[0];
    u[1] = times_plus(kNear, g[1], near);
    u[2] = times_plus(-kNear, g[1], near);
    u[3] = times_plus(kFar, g[1], far);
    u[4] = times_plus(-kFar, g[1], far);
    u[5] = g[2];
  }
};

struct InputTransform {
  static constexpr int kFrom = kPoints, kTo = kPoints;

  RUSHLIGHT_INLINE static void apply(const Vec (&d)[kFrom], Vec (&v)[kTo]) {
    const Vec near_even = times_plus(-kFar2, d[2], d[4]);
    const Vec near_odd = times_plus(-kFar2, d[1], d[3]);
    const Vec far_even = times_plus(-kNear2, d[2], d[4]);
    const Vec far_odd = times_plus(-kNear2, d[1], d[3]);
    v[0] = times_plus(kNear2 * kFar2, d[0], times_plus(-kNear2 - kFar2, d[2], d[4]));
    v[1] = times_plus(kNear, near_odd, near_even);
    v[2] = times_plus(-kNear, near_odd, near_even);
    v[3] = times_plus(kFar, far_odd, far_even);
    v[4] = times_plus(-kFar, far_odd, far_even);
    v[5] = times_plus(kNear2 * kFar2, d[1], times_plus(-kNear2 - kFar2, d[3], d[5]));
  }
};

/// The interpolation's denominators are applied here, which keeps the filter's transform cheap.
struct OutputTransform {
  static constexpr int kFrom = kPoints, kTo = kOutputs;

  RUSHLIGHT_INLINE static void apply(const Vec (&m)[kFrom], Vec (&y)[kTo]) {
    constexpr double kNearScale = 1 / (2 * kNear2 * (kNear2 - kFar2));
    constexpr double kFarScale = 1 / (2 * kFar2 * (kFar2 - kNear2));
    const Vec near_even = (m[1] + m[2]) * splat(kNearScale);
    const Vec near_odd = (m[1] - m[2]) * splat(kNearScale * kNear);
    const Vec far_even = (m[3] + m[4]) * splat(kFarScale);
    const Vec far_odd = (m[3] - m[4]) * splat(kFarScale * kFar);
    y[0] = times_plus(1 / (kNear2 * kFar2), m[0], near_even + far_even);
    y[1] = near_odd + far_odd;
    y[2] = times_plus(kNear2, near_even, far_even * splat(kFar2));
    y[3] = times_plus(kNear2, near_odd, times_plus(kFar2, far_odd, m[5]));
  }
};

/// Transforms the square of `read(i, j)` along both axes, and calls `write(i, row)` for each row.
template <class Transform, class Read, class Write>
RUSHLIGHT_INLINE void transform_square(const Read& read, const Write& write) {
  Vec half[Transform::kTo][Transform::kFrom];
  RUSHLIGHT_UNROLL
  for (int j = 0; j < Transform::kFrom; ++j) {
    Vec from[Transform::kFrom];
    Vec to[Transform::kTo];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < Transform::kFrom; ++i) from[i] = read(i, j);
    Transform::apply(from, to);
    RUSHLIGHT_UNROLL
    for (int i = 0; i < Transform::kTo; ++i) half[i][j] = to[i];
  }
  RUSHLIGHT_UNROLL
  for (int i = 0; i < Transform::kTo; ++i) {
    Vec row[Transform::kTo];
    Transform::apply(half[i], row);
    write(i, row);
  }
}

/// The same if `kIs2d`, and otherwise for the one line of `read(0, j)`.
template <class Transform, bool kIs2d, class Read, class Write>
RUSHLIGHT_INLINE void transform(const Read& read, const Write& write) {
  if constexpr (kIs2d) {
    transform_square<Transform>(read, write);
  } else {
    Vec from[Transform::kFrom];
    Vec to[Transform::kTo];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < Transform::kFrom; ++j) from[j] = read(0, j);
    Transform::apply(from, to);
    write(0, to);
  }
}

}  // namespace winograd
RUSHLIGHT_END_ISA
