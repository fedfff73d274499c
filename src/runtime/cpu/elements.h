// Dispatches once for each call on a dtype, or on a dtype and a combiner.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "format/attributes.h"
#include "rushlight/tensor.h"

namespace rushlight::cpu {

/// Calls `function` with a value of an unsigned type as wide as `dtype`, for moving elements.
template <class Function>
decltype(auto) with_word(DType dtype, const Function& function) {
  switch (size_of(dtype)) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

/// A reduction over float, int64_t or bool elements (held as uint8_t). Like the reference kernels,
/// it accumulates in double or int64_t.
template <class T, Combiner kCombiner>
struct Reducer {
  using Element = T;
  static constexpr Combiner kJoin = kCombiner;
  static constexpr bool kIsReal = std::is_same_v<T, float>;
  static constexpr bool kIsBool = std::is_same_v<T, uint8_t>;
  using Total = std::conditional_t<kIsReal, double, int64_t>;

  static constexpr Total identity() {
    using Limits = std::numeric_limits<Total>;
    if (kCombiner == Combiner::kMax) return kIsReal ? -Limits::infinity() : Limits::min();
    if (kCombiner == Combiner::kMin) return kIsReal ? Limits::infinity() : Limits::max();
    return kCombiner == Combiner::kProduct ? 1 : 0;
  }
  static Total widen(T element) { return kIsBool ? element != 0 : static_cast<Total>(element); }
  static T narrow(Total total) { return kIsBool ? total != 0 : static_cast<T>(total); }

  /// For a maximum or minimum: whether `next` takes the place of `best`. The first NaN wins.
  static bool beats(Total next, Total best) {
    const bool holds = kCombiner == Combiner::kMax ? next <= best : next >= best;
    return !holds & !__builtin_isnan(static_cast<double>(best));
  }

  static Total join(Total total, Total next) {
    using Wrapping = std::conditional_t<kIsReal, double, uint64_t>;
    const auto a = static_cast<Wrapping>(total);
    const auto b = static_cast<Wrapping>(next);
    if (kCombiner == Combiner::kSum) return static_cast<Total>(a + b);
    if (kCombiner == Combiner::kProduct) return static_cast<Total>(a * b);
    return beats(next, total) ? next : total;
  }
};

/// Calls `function` with a Reducer. A mean is summed; the caller divides.
template <class Function>
decltype(auto) with_reducer(DType dtype, Combiner combiner, const Function& function) {
  const auto choose = [&]<class T>(T) -> decltype(auto) {
    switch (combiner) {
      case Combiner::kProduct: return function(Reducer<T, Combiner::kProduct>{});
      case Combiner::kMax: return function(Reducer<T, Combiner::kMax>{});
      case Combiner::kMin: return function(Reducer<T, Combiner::kMin>{});
      default: return function(Reducer<T, Combiner::kSum>{});
    }
  };
  if (dtype == DType::kF32) return choose(float{});
  if (dtype == DType::kI64) return choose(int64_t{});
  return choose(uint8_t{});
}

}  // namespace rushlight::cpu
