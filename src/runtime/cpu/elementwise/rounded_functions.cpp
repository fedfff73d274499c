// Ziv's method. A short polynomial gives an estimate in double, with a known bound on its error.
// If both ends of that interval round to the same float, it is the reference's. The other lanes,
// about one in 2,000, go to the reference itself.
//
// An estimate of NaN sends its lane there too, which is how a function declines an argument that it
// does not cover. Each is called through a pointer from one loop, so that it is compiled once.
#include "runtime/cpu/elementwise/rounded_functions.h"

#include <bit>
#include <numbers>

#include "runtime/cpu/simd/doubles.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {
namespace estimate {

// The bound on each estimate's relative error. The polynomials are Chebyshev fits, and the worst of
// them leaves 2^-37.
constexpr double kError = 0x1p-35;

using std::numbers::pi;

// Adding this to a number below 2^51 rounds it to a whole one, which is left in the lowest bits.
constexpr double kRounder = 0x1.8p52;

RUSHLIGHT_INLINE Doubles declined() { return splat_double(NAN); }
RUSHLIGHT_INLINE Doubles mul_add(Doubles a, double b, Doubles c) {
  return RUSHLIGHT_ISA::mul_add(a, splat_double(b), c);
}
using RUSHLIGHT_ISA::mul_add;

// Highest power first. The odd and the even powers are two chains, which halves the latency.
template <int kCount>
RUSHLIGHT_INLINE Doubles polynomial(Doubles x, const double (&coefficients)[kCount]) {
  const Doubles square = x * x;
  Doubles sums[2] = {splat_double(coefficients[0]), splat_double(coefficients[1])};
  RUSHLIGHT_UNROLL
  for (int i = 2; i < kCount; ++i) {
    sums[i % 2] = mul_add(sums[i % 2], square, splat_double(coefficients[i]));
  }
  return mul_add(sums[kCount % 2], x, sums[1 - kCount % 2]);
}

// log(x + c), where c is 0 or 1, to 2^-45. With p the power of two that is nearest to the sum u,
// the logarithm of u / p is 2 atanh((u - p) / (u + p)).
[[gnu::noinline]] Doubles log_of_sum(Doubles x, Doubles c) {
  constexpr auto kOne = std::bit_cast<uint64_t>(1.0);
  const Doubles u = x + c;
  const DoubleBits exponent =
      (as_bits(u) + (kOne - std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2))) >> 52;
  const Doubles p = as_doubles(exponent << 52);
  const Doubles s = (x - (p - c)) / (u + p);
  const Doubles near =
      s * polynomial(s * s, {0.196082353787879, 0.2217424066085398, 0.28572166357462264,
                             0.39999994889888124, 0.6666666667958537, 1.9999999999999472});
  const Doubles halvings = (0x1p52 + 1023) - as_doubles(exponent | std::bit_cast<uint64_t>(0x1p52));
  // An infinite sum has made s a NaN.
  const Doubles edge = u == 0 ? splat_double(-INFINITY) : declined();
  return u > 0 ? mul_add(halvings, -std::numbers::ln2, near) : edge;
}

// e^x - c, where c is 0 or 1. Beyond these bounds, every use rounds to its limit.
[[gnu::noinline]] Doubles exp_less(Doubles x, Doubles c) {
  const Doubles bound = splat_double(200);
  x = abs(x) > bound ? copy_sign(bound, x) : x;
  const Doubles rounded = mul_add(x, std::numbers::log2e, splat_double(kRounder + 1023));
  const Doubles r = mul_add(rounded - (kRounder + 1023), -std::numbers::ln2, x);
  const Doubles p = as_doubles(as_bits(rounded) << 52);
  const Doubles slope = polynomial(
      r, {2.4867883879077643e-05, 0.00019907571965136807, 0.00138888390866856, 0.008333283534723474,
          0.0416666667863797, 0.16666666786322945, 0.4999999999995498, 0.9999999999955084});
  return mul_add(p * r, slope, -(c - p));  // This way round, -0 keeps its sign.
}

// sin(x + phase pi), where the phase is 0 or a half.
[[gnu::noinline]] Doubles shifted_sine(Doubles x, Doubles phase) {
  const Doubles rounded = mul_add(x, std::numbers::inv_pi, phase) + kRounder;
  const Doubles n = rounded - kRounder - phase;
  // Pi comes in three parts, the first two so short that their products with n are exact.
  Doubles r = mul_add(n, -0x1.921fb54p+1, x);
  r = mul_add(n, -0x1.10b461p-29, r);
  r = mul_add(n, -0x1.a62633145c06ep-57, r);
  const Doubles sine =
      r * polynomial(r * r, {1.5411194278303235e-10, -2.5030266460313165e-08,
                             2.7556952869227765e-06, -0.00019841266682628128, 0.008333333320355765,
                             -0.16666666666466623, 0.9999999999999496});
  return abs(x) < 0x1p24 ? as_doubles(as_bits(sine) ^ as_bits(rounded) << 63) : declined();
}

[[gnu::noinline]] Doubles atan2(Doubles y, Doubles x) {
  const auto is_steep = abs(y) > abs(x);
  const Doubles low = is_steep ? abs(x) : abs(y);
  const Doubles high = is_steep ? abs(y) : abs(x);
  // Past an eighth of pi, the angle is measured from the diagonal.
  const auto is_far = low > high * (std::numbers::sqrt2 - 1);
  const Doubles t = (is_far ? low - high : low) / (is_far ? low + high : high);
  const Doubles slope = polynomial(
      t * t, {-0.03765426205347205, 0.06974150497281822, -0.08992542596972367, 0.11103455799258227,
              -0.1428538649289503, 0.19999993051980774, -0.33333333276907373, 0.9999999999992445});
  Doubles angle = mul_add(t, slope, is_far ? splat_double(pi / 4) : Doubles{});
  angle = is_steep ? pi / 2 - angle : angle;
  return copy_sign(x < 0 ? pi - angle : angle, y);
}

// A function of one operand ignores its second.
Doubles log(Doubles x, Doubles /*unused*/ = Doubles{}) { return log_of_sum(x, Doubles{}); }
Doubles log1p(Doubles x, Doubles /*unused*/ = Doubles{}) { return log_of_sum(x, splat_double(1)); }
Doubles log2(Doubles x, Doubles /*unused*/) { return log(x) * std::numbers::log2e; }
Doubles log10(Doubles x, Doubles /*unused*/) { return log(x) * std::numbers::log10e; }
Doubles exp(Doubles x) { return exp_less(x, Doubles{}); }
Doubles expm1(Doubles x, Doubles /*unused*/ = Doubles{}) { return exp_less(x, splat_double(1)); }

// The logarithm's error is multiplied by at most 104 before the result leaves the floats.
Doubles pow(Doubles x, Doubles y) {
  const Doubles size = exp(y * log(abs(x)));
  const Doubles rounded = (abs(y) < 0x1p50 ? y : Doubles{}) + kRounder;
  const Doubles of_whole = as_doubles(as_bits(size) | (as_bits(x) & as_bits(rounded) << 63));
  const Doubles of_other = x < 0 ? declined() : size;
  return rounded - kRounder == y ? of_whole : of_other;
}

Doubles sin(Doubles x, Doubles /*unused*/ = Doubles{}) { return shifted_sine(x, Doubles{}); }
Doubles cos(Doubles x, Doubles /*unused*/ = Doubles{}) {
  return shifted_sine(x, splat_double(0.5));
}
Doubles tan(Doubles x, Doubles /*unused*/) { return sin(x) / cos(x); }

// The square of a float is exact.
Doubles asin(Doubles x, Doubles /*unused*/) { return atan2(x, sqrt(1 - x * x)); }
Doubles acos(Doubles x, Doubles /*unused*/) { return atan2(sqrt(1 - x * x), x); }
Doubles atan(Doubles x, Doubles /*unused*/) { return atan2(x, splat_double(1)); }
Doubles hypot(Doubles x, Doubles y) { return sqrt(mul_add(x, x, y * y)); }

Doubles sinh(Doubles x, Doubles /*unused*/) {
  const Doubles rise = expm1(abs(x));
  return copy_sign(0.5 * (rise + rise / (rise + 1)), x);
}
Doubles cosh(Doubles x, Doubles /*unused*/) {
  const Doubles power = exp(x);
  return 0.5 * (power + 1 / power);
}
Doubles asinh(Doubles x, Doubles /*unused*/) {
  return copy_sign(log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))), x);
}
Doubles acosh(Doubles x, Doubles /*unused*/) { return log1p(x - 1 + sqrt((x - 1) * (abs(x) + 1))); }
Doubles atanh(Doubles x, Doubles /*unused*/) {
  return copy_sign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x);
}

Doubles erfc(Doubles x, Doubles /*unused*/) {
  const Doubles bound = splat_double(10.5);  // From here on, the tail rounds to zero.
  const Doubles size = abs(x) > bound ? bound : abs(x);
  const Doubles t = 3 / (3 + size);
  const Doubles tail = exp(-size * size) * t *
                       polynomial(t, {0.014674160145064905, -0.11530814569432779,
                                      0.38386033686186705, -0.6969726013467497, 0.769399531793899,
                                      -0.6080690812824399, 0.3761121540758037, -0.09065219585172575,
                                      0.13835206905959122, 0.11661616649715309, 0.15841920031797446,
                                      0.1774302524505743, 0.1880753199180425, 0.18806283305655283});
  return x < 0 ? 2 - tail : tail;
}

// These three have no error, because a float times a whole number of 28 bits is exact.
RUSHLIGHT_INLINE Doubles rest_of(Doubles x, Doubles y) {
  const Doubles quotient = abs(x / y);
  const Doubles rest = abs(x) - (quotient + kRounder - kRounder) * abs(y);
  const Doubles size = rest < 0 ? rest + abs(y) : rest;
  return quotient < 0x1p28 ? copy_sign(size, x) : declined();
}
Doubles fmod(Doubles x, Doubles y) { return rest_of(x, y); }
Doubles remainder(Doubles x, Doubles y) {
  const Doubles rest = rest_of(x, y);
  return rest * y < 0 ? rest + y : rest;
}
Doubles floor_divide(Doubles x, Doubles y) {
  const Doubles rest = rest_of(x, y);
  const Doubles quotient = (x - rest) / y;
  return copy_sign(rest * y < 0 ? quotient - 1 : quotient, x * y);
}

Doubles none(Doubles /*unused*/, Doubles /*unused*/) { return declined(); }

struct Method {
  Doubles (*function)(Doubles, Doubles);
  double error = kError;
};

Method of(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kLog: return {log};
    case kLog1p: return {log1p};
    case kLog2: return {log2};
    case kLog10: return {log10};
    case kExpm1: return {expm1};
    case kPow: return {pow};
    case kSin: return {sin};
    case kCos: return {cos};
    case kTan: return {tan};
    case kAsin: return {asin};
    case kAcos: return {acos};
    case kAtan: return {atan};
    case kAtan2: return {atan2};
    case kHypot: return {hypot};
    case kSinh: return {sinh};
    case kCosh: return {cosh};
    case kAsinh: return {asinh};
    case kAcosh: return {acosh};
    case kAtanh: return {atanh};
    case kErfc: return {erfc};
    case kFmod: return {fmod, 0};
    case kRemainder: return {remainder, 0};
    case kFloorDivide: return {floor_divide, 0};
    default: return {none};
  }
}

}  // namespace estimate

// Gives `inner`, with the reference's result in each lane where `outer` differs from it.
[[gnu::noinline]] Vec settle(ScalarOp op, Vec a, Vec b, Vec inner, Vec outer) {
  float first[kLanes], second[kLanes], results[kLanes], others[kLanes];
  store(a, first);
  store(b, second);
  store(inner, results);
  store(outer, others);
  for (int i = 0; i < kLanes; ++i) {
    if (results[i] == others[i]) continue;
    results[i] = static_cast<float>(reference::apply_real(op, first[i], second[i], 0));
  }
  return load(results);
}

}  // namespace

void apply_rounded(ScalarOp op, const Runs& runs) {
  const estimate::Method method = estimate::of(op);
  const auto* first = static_cast<const float*>(runs.operands[0]);
  const auto* second = static_cast<const float*>(runs.operands[info_of(op).arity - 1]);
  auto* result = static_cast<float*>(runs.result);
  const double less = 1 - method.error;
  const double more = 1 + method.error;
  for_each_vector(runs.count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    // Spare lanes hold ones, which seldom go to the reference.
    const Vec a = lanes.pad(lanes.read(first + i), splat(1));
    const Vec b = lanes.pad(lanes.read(second + i), splat(1));
    const Widened x = widened(a);
    const Widened y = widened(b);
    const Doubles low = method.function(x.low, y.low);
    const Doubles high = method.function(x.high, y.high);
    const Vec inner = narrowed(low * less, high * less);
    const Vec outer = narrowed(low * more, high * more);
    lanes.write(all_lanes(inner == outer) ? inner : settle(op, a, b, inner, outer), result + i);
  });
}

RUSHLIGHT_END_ISA
