#include "compiler/ir/interval.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"

namespace rushlight {
namespace {

bool is_infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  if (a == unbounded || b == unbounded) return unbounded;
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? INT64_MIN : INT64_MAX;
  return sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  if (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &result)) {
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
  }
  return result;
}

// For a positive divisor.
int64_t divide_bounds(int64_t a, int64_t b) { return is_infinite(a) ? a : floor_div(a, b); }

Range over_corners(const Range& a, const Range& b, int64_t (*function)(int64_t, int64_t)) {
  const auto [low, high] = std::minmax({function(a.min, b.min), function(a.min, b.max),
                                        function(a.max, b.min), function(a.max, b.max)});
  return {low, high};
}

}  // namespace

Range operator+(const Range& a, const Range& b) {
  return {add_bounds(a.min, b.min, INT64_MIN), add_bounds(a.max, b.max, INT64_MAX)};
}

Range operator*(const Range& a, const Range& b) { return over_corners(a, b, multiply_bounds); }

Range combine(Atom::Kind kind, const Range& a, const Range& b) {
  // A division by zero fails the call, so it gives no value.
  const bool divisor_is_positive = b.min >= 0 && b.max > 0;
  switch (kind) {
    case Atom::Kind::kFloorDiv:
      if (!divisor_is_positive) return {};
      return over_corners(a, {std::max<int64_t>(b.min, 1), b.max}, divide_bounds);
    case Atom::Kind::kMod:
      if (!divisor_is_positive) return {};
      return {0, is_infinite(b.max) ? b.max : b.max - 1};
    case Atom::Kind::kMin: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Atom::Kind::kMax: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    default: return {0, 1};
  }
}

}  // namespace rushlight
