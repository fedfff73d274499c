#include "compiler/ops/interpolation.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"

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

Value take_clamped(Value x, int dim, Value positions) {
  return take(x, dim, maximum(minimum(cast(positions, DType::kI64), x.size(dim) - 1), 0));
}

Value interpolate(Value x, int dim, Value at, Values (*weights)(Value fraction)) {
  const Value whole = minimum(apply(ScalarOp::kFloor, {at}), x.size(dim) - 1);
  const Values taps = weights(minimum(at - whole, 1));
  Value sum;
  int64_t offset = 1 - std::ssize(taps) / 2;
  for (const Value weight : taps) {
    const Value term =
        take_clamped(x, dim, cast(whole, DType::kI64) + offset++) * along(weight, dim, x.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
}

}  // namespace rushlight
