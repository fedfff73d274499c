// The special functions of probability distributions and of Kaiser's window. Each is a formula over
// the scalar ops, with as many terms of its series as the dtype can tell apart.
#include <array>
#include <cmath>
#include <numbers>

#include "compiler/import/aten/ops/pointwise.h"

namespace rushlight::aten {
namespace special {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

// B(2), B(4) and so on.
constexpr std::array kBernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6};

int by_precision(Value x, int for_floats, int for_doubles) {
  return x.dtype() == DType::kF64 ? for_doubles : for_floats;
}

// The sum of coefficient(k) * x^k for each k below `count`, which is at least 2.
Value power_series(Value x, int count, const std::function<double(int k)>& coefficient) {
  Value sum = x * coefficient(count - 1) + coefficient(count - 2);
  for (int k = count - 3; k >= 0; --k) sum = sum * x + coefficient(k);
  return sum;
}

// The distance from the nearest integer, which is exact, times pi.
Value reduced_angle(Value x) { return (x - apply(ScalarOp::kRound, {x})) * pi; }

// Riemann's zeta(s) - 1, by the Euler-Maclaurin formula.
double zeta_less_one(int s) {
  constexpr int kCut = 16;
  double sum = std::pow(kCut, -s) * (0.5 + kCut / (s - 1.0));
  double factor = s * std::pow(kCut, -s - 1) / 2;
  for (int order = 2; const double bernoulli : kBernoulli) {
    sum += bernoulli * factor;
    factor *= (s + order - 1.0) * (s + order) / ((order + 1) * (order + 2) * kCut * kCut);
    order += 2;
  }
  for (int n = kCut - 1; n >= 2; --n) sum += std::pow(n, -s);
  return sum;
}

// Small arguments are moved to within a half of 2, where Taylor's series keeps every digit near the
// zeros at 1 and 2. Large ones take Stirling's series, and negative ones are reflected.
Value log_gamma(Value x) {
  constexpr int kLargestMoved = 7;
  const Value a = abs(x);
  const Value whole = apply(ScalarOp::kRound, {a});
  const Value t = a - whole;
  const Value near_two = t * power_series(t, by_precision(x, 12, 26), [](int k) {
                           if (k == 0) return 1 - std::numbers::egamma;
                           return (k % 2 == 1 ? 1 : -1) * zeta_less_one(k + 1) / (k + 1);
                         });
  Value factors = where(eq(whole, 0), t * (1 + t), where(eq(whole, 1), a, 1));
  for (int k = 2; k < kLargestMoved; ++k) factors = where(lt(k, whole), factors * (t + k), factors);
  const Value moved = near_two + where(lt(whole, 2), -log(factors), log(factors));
  const Value correction = power_series(1 / (a * a), by_precision(x, 3, 7), [](int k) {
    return kBernoulli.at(k) / ((2 * k + 2) * (2 * k + 1));
  });
  const Value stirling = (a - 0.5) * (log(a) - 1) + (correction / a + (std::log(2 * pi) - 1) / 2);
  const Value of_size = where(le(whole, kLargestMoved), moved, stirling);
  const Value sine = abs(apply(ScalarOp::kSin, {reduced_angle(x)}));
  const Value reflected = -log(sine / pi) - (log(a) + of_size);
  const Value is_pole = le(x, 0) & eq(a, whole);
  return where(is_pole, HUGE_VAL, where(lt(x, 0), reflected, of_size));
}

// The argument is moved up to where the asymptotic series holds.
Value digamma(Value x) {
  const int steps = by_precision(x, 4, 10);
  const Value a = where(lt(x, 0), 1 - x, x);
  const Value far = a + steps;
  const Value inverse_square = 1 / (far * far);
  const auto coefficient = [](int k) { return kBernoulli.at(k) / (2 * k + 2); };
  Value sum =
      0.5 / far + inverse_square * power_series(inverse_square, by_precision(x, 4, 7), coefficient);
  for (int k = steps - 1; k > 0; --k) sum = sum + 1 / (a + k);
  const Value result = log(far) - sum - 1 / a;
  const Value angle = reduced_angle(x);
  return where(lt(x, 0), where(eq(angle, 0), NAN, result - pi / apply(ScalarOp::kTan, {angle})),
               result);
}

// exp(x^2) erfc(x). For large arguments it is Laplace's continued fraction.
Value scaled_erfc(Value x) {
  Value denominator = x;
  for (int k = by_precision(x, 7, 26); k > 0; --k) denominator = x + (k / 2.0) / denominator;
  return where(lt(x, 4), exp(x * x) * apply(ScalarOp::kErfc, {x}), inv_sqrtpi / denominator);
}

Value log_normal_probability(Value x) {
  const Value t = x / sqrt2;
  return where(lt(x, -1), log(scaled_erfc(-t) * 0.5) - t * t,
               apply(ScalarOp::kLog1p, {apply(ScalarOp::kErfc, {t}) * -0.5}));
}

// The x with erf(x) = y. `rest` is 1 - |y|, which the caller may know to more digits. Halley's
// method refines Winitzki's approximation, which has nearly three digits. `scaled_error` gives
// erf(x) - |y| times exp(x^2).
Value inverse_erf(Value y, Value rest, int steps,
                  const std::function<Value(Value x)>& scaled_error) {
  constexpr double kWinitzki = 0.147;
  constexpr double kHalfRootPi = 0.5 / inv_sqrtpi;
  const Value size = abs(y);
  const Value w = -log(rest * (1 + size));
  const Value b = 2 / (pi * kWinitzki) - w * 0.5;
  Value x = where(lt(size, 0.1), size * kHalfRootPi, sqrt(sqrt(b * b + w / kWinitzki) - b));
  for (int step = 0; step < steps; ++step) {
    const Value newton = scaled_error(x) * kHalfRootPi;
    x = x - newton / (1 + x * newton);
  }
  return apply(ScalarOp::kCopysign, {where(eq(rest, 0), HUGE_VAL, x), y});
}

// Of the two ways to write it, each is used where it does not cancel.
Value scaled_erf_error(Value x, Value size, Value rest) {
  const Value error =
      where(lt(size, 0.5), apply(ScalarOp::kErf, {x}) - size, rest - apply(ScalarOp::kErfc, {x}));
  return error * exp(x * x);
}

Value erfinv(Value y) {
  const Value rest = 1 - abs(y);
  return inverse_erf(y, rest, by_precision(y, 1, 3),
                     [&](Value x) { return scaled_erf_error(x, abs(y), rest); });
}

// A probability may be so small that exp(x^2) overflows.
Value normal_quantile(Value p) {
  const Value y = 2 * p - 1;
  const Value rest = 2 * minimum(p, 1 - p);
  return sqrt2 * inverse_erf(y, rest, by_precision(p, 2, 4), [&](Value x) {
           return where(lt(x, 4), scaled_erf_error(x, abs(y), rest),
                        exp(log(rest) + x * x) - scaled_erfc(x));
         });
}

// The modified Bessel function I of order 0 or 1, divided by exp(|x|) if `kIsScaled`. It is the
// power series up to where the asymptotic one reaches every digit.
template <int kOrder, bool kIsScaled>
Value bessel_i(Value x) {
  const Value a = abs(x);
  Value near = power_series(a * a * 0.25, by_precision(x, 17, 36), [](int k) {
    return 1 / (std::tgamma(k + 1) * std::tgamma(k + 1 + kOrder));
  });
  if (kOrder == 1) near = near * a * 0.5;
  const Value far = rsqrt(a) * power_series(1 / a, by_precision(x, 12, 30), [](int k) {
                      double term = inv_sqrtpi / sqrt2;
                      for (int j = 1; j <= k; ++j)
                        term *= ((2 * j - 1) * (2 * j - 1) - 4 * kOrder) / (8.0 * j);
                      return term;
                    });
  const Value is_near = lt(a, by_precision(x, 9, 19));
  const Value result =
      kIsScaled ? where(is_near, near * exp(-a), far) : where(is_near, near, far * exp(a));
  return kOrder == 1 ? apply(ScalarOp::kCopysign, {result, x}) : result;
}

template <Value (*kFunction)(Value)>
Value of_self(const Pointwise& x) {
  return kFunction(x.self());
}

}  // namespace
}  // namespace special

OpRows special_function_ops() {
  using namespace special;
  return {
      {"lgamma special_gammaln(self)", pointwise(of_self<log_gamma>)},
      {"digamma special_digamma special_psi(self)", pointwise(of_self<digamma>)},
      {"erfinv special_erfinv(self)", pointwise(of_self<erfinv>)},
      {"special_erfcx(self)", pointwise(of_self<scaled_erfc>)},
      {"special_ndtri(self)", pointwise(of_self<normal_quantile>)},
      {"special_log_ndtr(self)", pointwise(of_self<log_normal_probability>)},
      {"i0 special_i0 special_modified_bessel_i0(self)", pointwise(of_self<bessel_i<0, false>>)},
      {"special_i0e(self)", pointwise(of_self<bessel_i<0, true>>)},
      {"special_i1 special_modified_bessel_i1(self)", pointwise(of_self<bessel_i<1, false>>)},
      {"special_i1e(self)", pointwise(of_self<bessel_i<1, true>>)},
  };
}

}  // namespace rushlight::aten
