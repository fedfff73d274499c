// Vectors of any element type, as wide as Vec, for kernels that are generic over it. The compiler's
// own operators serve on every instruction set.
#pragma once

#include <type_traits>
#include <utility>

#include "runtime/cpu/simd/doubles.h"
#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

template <class T>
struct VectorType {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
};
template <class T>
using VectorOf = typename VectorType<T>::Type;
template <class T>
inline constexpr int64_t kLanesOf = kVectorBytes / sizeof(T);

template <class T>
RUSHLIGHT_INLINE VectorOf<T> splat_vector(T value) {
  return value - VectorOf<T>{};
}
template <class T>
RUSHLIGHT_INLINE VectorOf<T> load_vector(const T* from) {
  VectorOf<T> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}
template <class T>
RUSHLIGHT_INLINE void store_vector(VectorOf<T> v, T* to) {
  __builtin_memcpy(to, &v, sizeof v);
}

/// 0, 1, 2 and so on.
template <class T, size_t... kLane>
RUSHLIGHT_INLINE VectorOf<T> lane_numbers(std::index_sequence<kLane...> /*lanes*/ = {}) {
  if constexpr (sizeof...(kLane) == 0) {
    return lane_numbers<T>(std::make_index_sequence<kLanesOf<T>>());
  } else {
    return VectorOf<T>{kLane...};
  }
}

/// The last `count` lanes of v, and `filler` in the others. The end of a row is covered by a vector
/// that overlaps the one before, and this leaves out what they share.
template <class T>
RUSHLIGHT_INLINE VectorOf<T> last_lanes(VectorOf<T> v, int64_t count, T filler) {
  return lane_numbers<T>() < static_cast<T>(kLanesOf<T> - count) ? splat_vector(filler) : v;
}

/// a * b + c, rounded once where the CPU can.
template <class V>
RUSHLIGHT_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (std::is_same_v<V, RawFloats>) {
    return reinterpret_cast<V>(as_ints(mul_add(Vec{a}, Vec{b}, Vec{c})));
  } else if constexpr (std::is_same_v<V, Doubles>) {
    return mul_add(a, b, c);
  } else {
    return a * b + c;
  }
}

/// Joins a vector's halves until one lane is left. `join` takes vectors of any width, and scalars.
template <class V, class Join, size_t... kLane>
RUSHLIGHT_INLINE auto join_lanes(V v, const Join& join,
                                 std::index_sequence<kLane...> /*half*/ = {}) {
  constexpr size_t kHalf = sizeof v / sizeof v[0] / 2;
  if constexpr (kHalf == 1) {
    return join(v[0], v[1]);
  } else if constexpr (sizeof...(kLane) == 0) {
    return join_lanes(v, join, std::make_index_sequence<kHalf>());
  } else {
    return join_lanes(join(__builtin_shufflevector(v, v, kLane...),
                           __builtin_shufflevector(v, v, (kHalf + kLane)...)),
                      join);
  }
}

RUSHLIGHT_END_ISA
