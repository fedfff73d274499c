// Integer division with a stated rounding. Divisors must not be zero.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace rushlight {

/// For a value that is not negative.
template <std::integral T>
constexpr T ceil_div(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

/// For a value that is not negative.
template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Python's `%`: the result takes the divisor's sign.
constexpr int64_t floor_mod(int64_t value, int64_t divisor) {
  if (divisor == -1) return 0;  // INT64_MIN % -1 traps.
  const int64_t rest = value % divisor;
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

/// Python's `//`, except that INT64_MIN // -1 wraps.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  if (divisor == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(value));
  const int64_t rest = value % divisor;
  return value / divisor - (rest != 0 && (rest < 0) != (divisor < 0) ? 1 : 0);
}

}  // namespace rushlight
