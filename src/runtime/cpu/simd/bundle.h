// Several vectors whose operations are interleaved, for instruction-level parallelism.
//
// A function such as GELU is one long chain, in which each operation waits for the one before, and
// a CPU looks too few instructions ahead to overlap the chains of neighbouring vectors by itself.
#pragma once

#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr int kBundleSize = 4;

template <class T>
struct BundleOf {
  // Highway's vectors on Arm have a constructor, which an implicit one might not be able to inline.
  RUSHLIGHT_INLINE BundleOf() {}  // NOLINT(modernize-use-equals-default)

  T parts[kBundleSize];
};
using Bundle = BundleOf<Vec>;

template <class T>
inline constexpr bool kIsBundle = false;
template <class T>
inline constexpr bool kIsBundle<BundleOf<T>> = true;

/// A single vector is broadcast to all the parts.
template <class T>
RUSHLIGHT_INLINE auto part_of(const T& operand, [[maybe_unused]] int i) {
  if constexpr (kIsBundle<T>) {
    return operand.parts[i];
  } else {
    return operand;
  }
}

#define RUSHLIGHT_BUNDLE_FUNCTION(name)                                                    \
  template <class... Operands>                                                             \
    requires(kIsBundle<Operands> || ...)                                                   \
  RUSHLIGHT_INLINE auto name(const Operands&... operands) {                                \
    BundleOf<decltype(name(part_of(operands, 0)...))> result;                              \
    RUSHLIGHT_UNROLL                                                                       \
    for (int i = 0; i < kBundleSize; ++i) result.parts[i] = name(part_of(operands, i)...); \
    return result;                                                                         \
  }
#define RUSHLIGHT_BUNDLE_OPERATOR(op)                                                       \
  template <class A, class B>                                                               \
    requires(kIsBundle<A> || kIsBundle<B>)                                                  \
  RUSHLIGHT_INLINE auto operator op(const A& a, const B& b) {                               \
    BundleOf<decltype(part_of(a, 0) op part_of(b, 0))> result;                              \
    RUSHLIGHT_UNROLL                                                                        \
    for (int i = 0; i < kBundleSize; ++i) result.parts[i] = part_of(a, i) op part_of(b, i); \
    return result;                                                                          \
  }

RUSHLIGHT_BUNDLE_FUNCTION(abs)
RUSHLIGHT_BUNDLE_FUNCTION(at_least)
RUSHLIGHT_BUNDLE_FUNCTION(at_most)
RUSHLIGHT_BUNDLE_FUNCTION(mul_add)
RUSHLIGHT_BUNDLE_FUNCTION(select)
RUSHLIGHT_BUNDLE_FUNCTION(shift_to_exponent)
RUSHLIGHT_BUNDLE_OPERATOR(+)
RUSHLIGHT_BUNDLE_OPERATOR(-)
RUSHLIGHT_BUNDLE_OPERATOR(*)
RUSHLIGHT_BUNDLE_OPERATOR(/)
RUSHLIGHT_BUNDLE_OPERATOR(<)
#undef RUSHLIGHT_BUNDLE_FUNCTION
#undef RUSHLIGHT_BUNDLE_OPERATOR

/// As AllLanes, for a bundle of adjacent vectors.
struct BundleLanes {
  RUSHLIGHT_INLINE static Bundle read(const float* from) {
    Bundle bundle;
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kBundleSize; ++i) bundle.parts[i] = load(from + i * kLanes);
    return bundle;
  }
  RUSHLIGHT_INLINE static void write(const Bundle& bundle, float* to) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kBundleSize; ++i) store(bundle.parts[i], to + i * kLanes);
  }
  RUSHLIGHT_INLINE static Bundle pad(const Bundle& bundle, Vec /*filler*/) { return bundle; }
};

/// As `for_each_vector`, in bundles as far as they fit.
template <class Function>
RUSHLIGHT_INLINE void for_each_bundle(int64_t count, const Function& function) {
  int64_t i = 0;
  for (; i + kBundleSize * kLanes <= count; i += kBundleSize * kLanes) function(i, BundleLanes());
  for (; i + kLanes <= count; i += kLanes) function(i, AllLanes());
  if (i < count) function(i, FirstLanes(count - i));
}

/// Joins the parts of a bundle pairwise.
template <class Join>
RUSHLIGHT_INLINE Vec joined(const Bundle& x, const Join& join) {
  return join(join(x.parts[0], x.parts[1]), join(x.parts[2], x.parts[3]));
}
template <class Join>
RUSHLIGHT_INLINE Vec joined(Vec x, const Join& /*join*/) {
  return x;
}

RUSHLIGHT_END_ISA
