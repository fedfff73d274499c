#include "compiler/ops/interpolation.h"

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

Value below_one(Value x, double slope) { return ((slope + 2) * x - (slope + 3)) * x * x + 1; }
Value below_two(Value x, double slope) {
  return ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope;
}

}  // namespace

Values linear_weights(Value fraction) { return {1 - fraction, fraction}; }

Values cubic_weights(Value fraction) {
  constexpr double kSlope = -0.75;
  return {below_two(fraction + 1, kSlope), below_one(fraction, kSlope),
          below_one(1 - fraction, kSlope), below_two(2 - fraction, kSlope)};
}

Value cubic_filter(Value distance, double slope) {
  return where(lt(distance, 1), below_one(distance, slope),
               where(lt(distance, 2), below_two(distance, slope), 0));
}

}  // namespace rushlight
