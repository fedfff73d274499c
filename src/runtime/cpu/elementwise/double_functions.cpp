// The polynomials are Taylor's, cut where the next term is below 2^-56. A result of NaN sends its
// lane to the reference, which is how a function declines an argument that it does not cover.
#include "runtime/cpu/elementwise/double_functions.h"

#include <cstring>

#include "runtime/cpu/elementwise/run_loops.h"
#include "runtime/cpu/simd/double_math.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {
namespace precise {

// ln 2 comes in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42fefa38p-1;
constexpr double kLn2Low = 0x1.ef35793c7673p-45;

constexpr double inverse_factorial(int n) { return n == 0 ? 1 : inverse_factorial(n - 1) / n; }

// The sum over k below kCount of x^k / (kFirst + kStep k)!.
template <int kFirst, int kStep, int kCount>
RUSHLIGHT_INLINE Doubles factorial_series(Doubles x) {
  return [x]<int... kTerm>(std::integer_sequence<int, kTerm...>) RUSHLIGHT_INLINE_LAMBDA {
    static constexpr double kTerms[] = {
        inverse_factorial(kFirst + kStep * (kCount - 1 - kTerm))...};
    return polynomial(x, kTerms);
  }(std::make_integer_sequence<int, kCount>());
}

// e^x - c, where c is 0 or 1.
RUSHLIGHT_INLINE Doubles exp_less(Doubles x, double c) {
  const auto [n, p] = nearest_power_of_two(x * std::numbers::log2e);
  const Doubles r = mul_add(n, -kLn2Low, mul_add(n, -kLn2High, x));
  const Doubles rise = copy_sign(mul_add(r * r, factorial_series<2, 1, 12>(r), r), r);
  // A mask adds -infinity to many of a softmax's arguments.
  const Doubles beyond = x < -746 ? splat_double(0 - c) : declined();
  return abs(x) < 708 ? mul_add(p, rise, -(c - p)) : beyond;
}

// log(x + c), where c is 0 or 1. With f = (x + c) / p - 1 and s = f / (2 + f), the logarithm of
// 1 + f is 2 atanh(s), which is f less a small correction.
RUSHLIGHT_INLINE Doubles log_of_sum(Doubles x, double c) {
  const Doubles u = x + c;
  const auto [n, p] = power_of_two_near(u);
  const Doubles f = (x - (p - c)) * as_doubles((uint64_t{2046} << 52) - as_bits(p));
  const Doubles s = f / (2 + f);
  const Doubles z = s * s;
  const Doubles tail = z * polynomial(z, {2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15, 2.0 / 13,
                                          2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3});
  const Doubles result = mul_add(n, kLn2High, f - mul_add(n, -kLn2Low, s * (f - tail)));
  return ((u > 0x1p-1000) & (u < 0x1p1000)) ? (c != 0 ? copy_sign(result, x) : result) : declined();
}

// sin(x + quarters pi / 2).
RUSHLIGHT_INLINE Doubles shifted_sine(Doubles x, uint64_t quarters) {
  const Doubles rounded = mul_add(x, 2 * std::numbers::inv_pi, splat_double(kWholeRounder));
  const Doubles r = less_multiple_of_pi(x, (rounded - kWholeRounder) * 0.5);
  const Doubles z = -r * r;
  const Doubles sine = copy_sign(mul_add(r * z, factorial_series<3, 2, 8>(z), r), r);
  const Doubles cosine = mul_add(z, factorial_series<2, 2, 8>(z), splat_double(1));
  const DoubleBits quadrant = as_bits(rounded) + quarters;
  const Doubles size = (quadrant & 1) == 0 ? sine : cosine;
  return abs(x) < 0x1p20 ? as_doubles(as_bits(size) ^ (quadrant & 2) << 62) : declined();
}

RUSHLIGHT_INLINE Doubles exp(Doubles x) { return exp_less(x, 0); }
RUSHLIGHT_INLINE Doubles expm1(Doubles x) { return exp_less(x, 1); }
RUSHLIGHT_INLINE Doubles log(Doubles x) { return log_of_sum(x, 0); }
RUSHLIGHT_INLINE Doubles log1p(Doubles x) { return log_of_sum(x, 1); }
RUSHLIGHT_INLINE Doubles sin(Doubles x) { return shifted_sine(x, 0); }
RUSHLIGHT_INLINE Doubles cos(Doubles x) { return shifted_sine(x, 1); }
RUSHLIGHT_INLINE Doubles sigmoid(Doubles x) { return 1 / (1 + exp(-x)); }
RUSHLIGHT_INLINE Doubles silu(Doubles x) { return x * sigmoid(x); }
RUSHLIGHT_INLINE Doubles tanh(Doubles x) {
  const Doubles fall = expm1(-2 * abs(x));
  return copy_sign(fall / (2 + fall), x);
}

// Returns false if a result is not finite.
template <Doubles (&kFunction)(Doubles)>
bool each_vector(const Runs& runs) {
  const auto* x = static_cast<const double*>(runs.operands[0]);
  auto* results = static_cast<double*>(runs.result);
  const int64_t whole = runs.count & -kDoubleLanes;
  Doubles zeros = {};
  for (int64_t i = 0; i < whole; i += kDoubleLanes) {
    const Doubles result = kFunction(load(x + i));
    zeros += result - result;  // NOLINT(*-redundant-expression): NaN unless it is finite.
    store(result, results + i);
  }
  if (whole == runs.count) return sum_of_lanes(zeros) == 0;
  finish_runs(each_vector<kFunction>, runs, whole, kDoubleLanes, {{8}, 8});
  return false;
}

TermLoop loop_for(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kExp: return each_vector<exp>;
    case kExpm1: return each_vector<expm1>;
    case kLog: return each_vector<log>;
    case kLog1p: return each_vector<log1p>;
    case kSin: return each_vector<sin>;
    case kCos: return each_vector<cos>;
    case kTanh: return each_vector<tanh>;
    case kSigmoid: return each_vector<sigmoid>;
    case kSilu: return each_vector<silu>;
    default: return nullptr;
  }
}

}  // namespace precise
}  // namespace

bool apply_double_function(const Runs& runs) {
  const ScalarOp op = runs.operation.op;
  const auto* first = static_cast<const double*>(runs.operands[0]);
  const auto* second = static_cast<const double*>(runs.operands[info_of(op).arity - 1]);
  alignas(kAlignment) double results[kTileSize];
  const TermLoop loop = precise::loop_for(op);
  if (loop == nullptr || !loop({{first}, results, runs.count})) {
    for (int64_t i = 0; i < runs.count; ++i) {
      if (loop == nullptr || std::isnan(results[i]))
        results[i] = reference::apply_real(op, first[i], second[i], 0);
    }
  }
  std::memcpy(runs.result, results, runs.count * sizeof(double));
  return true;
}

RUSHLIGHT_END_ISA
