// Ziv's method. A short polynomial gives an estimate in double, with a known bound on its error.
// If both ends of that interval round to the same float, it is the reference's. The other lanes,
// about one in 2,000, go to the reference itself.
//
// An estimate of NaN sends its lane there too, which is how a function declines an argument that it
// does not cover.
#include "runtime/cpu/elementwise/rounded_functions.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "runtime/cpu/elementwise/run_loops.h"
#include "runtime/cpu/elementwise/sine.h"
#include "runtime/cpu/simd/double_math.h"
#include "runtime/cpu/simd/functions.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {
namespace estimate {

// The bound on each estimate's relative error. The polynomials are Chebyshev fits, and the worst of
// them leaves 2^-37.
constexpr double kError = 0x1p-35;

using std::numbers::pi;

// log(x + c), where c is 0 or 1, to 2^-45. With p the power of two that is nearest to the sum u,
// the logarithm of u / p is 2 atanh((u - p) / (u + p)).
RUSHLIGHT_INLINE Doubles log_of_sum(Doubles x, double c) {
  const Doubles u = c == 0 ? x : x + c;
  const auto [n, p] = power_of_two_near(u);
  const Doubles s = (x - (p - c)) / (u + p);
  const Doubles near =
      s * polynomial(s * s, {0.196082353787879, 0.2217424066085398, 0.28572166357462264,
                             0.39999994889888124, 0.6666666667958537, 1.9999999999999472});
  // An infinite sum has made s a NaN. With two negations, -0 keeps its sign.
  const Doubles edge = u == 0 ? splat_double(-INFINITY) : declined();
  return u > 0 ? mul_add(0 - n, -std::numbers::ln2, near) : edge;
}

// 2^y - c, where c is 0 or 1. Beyond these bounds, every use rounds to its limit.
RUSHLIGHT_INLINE Doubles exp2_less(Doubles y, double c) {
  const auto [n, p] = nearest_power_of_two(clamp(y, -288, 288));
  const Doubles r = clamp(y, -288, 288) - n;
  const Doubles slope =
      polynomial(r, {1.3250812817200619e-06, 1.5303702751817563e-05, 0.0001540347516003946,
                     0.001333347846730922, 0.009618129135262447, 0.05550410906330648,
                     0.2402265069588844, 0.6931471805568319});
  return mul_add(p * r, slope, c == 0 ? p : -(c - p));  // This way round, -0 keeps its sign.
}

RUSHLIGHT_INLINE Doubles atan2(Doubles y, Doubles x) {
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
RUSHLIGHT_INLINE Doubles log(Doubles x, Doubles /*unused*/ = Doubles{}) { return log_of_sum(x, 0); }
RUSHLIGHT_INLINE Doubles log1p(Doubles x, Doubles /*unused*/ = Doubles{}) {
  return log_of_sum(x, 1);
}
RUSHLIGHT_INLINE Doubles log2(Doubles x, Doubles /*unused*/) {
  return log(x) * std::numbers::log2e;
}
RUSHLIGHT_INLINE Doubles log10(Doubles x, Doubles /*unused*/) {
  return log(x) * std::numbers::log10e;
}
RUSHLIGHT_INLINE Doubles exp(Doubles x) { return exp2_less(x * std::numbers::log2e, 0); }
RUSHLIGHT_INLINE Doubles expm1(Doubles x, Doubles /*unused*/ = Doubles{}) {
  return exp2_less(x * std::numbers::log2e, 1);
}

// The logarithm's error is multiplied by at most 104 before the result leaves the floats.
RUSHLIGHT_INLINE Doubles pow(Doubles x, Doubles y) {
  const Doubles size = exp(y * log(abs(x)));
  const Doubles rounded = (abs(y) < 0x1p50 ? y : Doubles{}) + kWholeRounder;
  const Doubles of_whole = as_doubles(as_bits(size) | (as_bits(x) & as_bits(rounded) << 63));
  const Doubles of_other = x < 0 ? declined() : size;
  return rounded - kWholeRounder == y ? of_whole : of_other;
}

// For a base that is the same throughout, finite and positive.
RUSHLIGHT_INLINE Doubles pow_of_logarithm(Doubles y, Doubles log2_of_x) {
  return exp2_less(y * log2_of_x, 0);
}

RUSHLIGHT_INLINE Doubles tan(Doubles x, Doubles /*unused*/) {
  const Doubles ratio = estimate_sine<false>(x) / estimate_sine<true>(x);
  return abs(x) < double{kMaxEstimatedAngle} ? ratio : declined();
}

// The square of a float is exact.
RUSHLIGHT_INLINE Doubles asin(Doubles x, Doubles /*unused*/) { return atan2(x, sqrt(1 - x * x)); }
RUSHLIGHT_INLINE Doubles acos(Doubles x, Doubles /*unused*/) { return atan2(sqrt(1 - x * x), x); }
RUSHLIGHT_INLINE Doubles atan(Doubles x, Doubles /*unused*/) { return atan2(x, splat_double(1)); }
RUSHLIGHT_INLINE Doubles hypot(Doubles x, Doubles y) { return sqrt(mul_add(x, x, y * y)); }

RUSHLIGHT_INLINE Doubles sinh(Doubles x, Doubles /*unused*/) {
  const Doubles rise = expm1(abs(x));
  return copy_sign(0.5 * (rise + rise / (rise + 1)), x);
}
RUSHLIGHT_INLINE Doubles cosh(Doubles x, Doubles /*unused*/) {
  const Doubles power = exp(x);
  return 0.5 * (power + 1 / power);
}
RUSHLIGHT_INLINE Doubles asinh(Doubles x, Doubles /*unused*/) {
  return copy_sign(log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))), x);
}
RUSHLIGHT_INLINE Doubles acosh(Doubles x, Doubles /*unused*/) {
  return log1p(x - 1 + sqrt((x - 1) * (abs(x) + 1)));
}
RUSHLIGHT_INLINE Doubles atanh(Doubles x, Doubles /*unused*/) {
  return copy_sign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x);
}

RUSHLIGHT_INLINE Doubles erfc(Doubles x, Doubles /*unused*/) {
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
  const Doubles rest = abs(x) - (quotient + kWholeRounder - kWholeRounder) * abs(y);
  const Doubles size = rest < 0 ? rest + abs(y) : rest;
  return quotient < 0x1p28 ? copy_sign(size, x) : declined();
}
RUSHLIGHT_INLINE Doubles fmod(Doubles x, Doubles y) { return rest_of(x, y); }
RUSHLIGHT_INLINE Doubles remainder(Doubles x, Doubles y) {
  const Doubles rest = rest_of(x, y);
  return rest * y < 0 ? rest + y : rest;
}
RUSHLIGHT_INLINE Doubles floor_divide(Doubles x, Doubles y) {
  const Doubles rest = rest_of(x, y);
  const Doubles quotient = (x - rest) / y;
  return copy_sign(rest * y < 0 ? quotient - 1 : quotient, x * y);
}

RUSHLIGHT_INLINE Doubles none(Doubles /*unused*/, Doubles /*unused*/) { return declined(); }

// Rounds both ends of each estimate's interval, for whole vectors.
struct Bracketing {
  const float* first;
  const float* second;
  double shared;  // If `second` is null.
  double error;
  float* inner;
  float* outer;
  int64_t count;
  const NextTile* next = &kNoNextTile;
};

// An estimate is one long chain. Where there are registers to spare, the commonest ones work on
// this many vectors at once, which the compiler's scheduler interleaves.
constexpr int kInterleaved = kLanes == 16 ? 4 : 1;
// The arrays of a Bracketing have room for a multiple of this many floats.
constexpr int64_t kBlock = std::max(kInterleaved * kDoubleLanes, kLanes);

template <Doubles (&kEstimate)(Doubles, Doubles), int kVectors = 1, bool kSharesSecond = false>
void bracket(const Bracketing& task) {
  const auto [first, second, shared, error, inner, outer, count, next] = task;
  for (int64_t i = 0; i < count; i += kVectors * kDoubleLanes) {
    Doubles values[kVectors];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const int64_t at = i + j * kDoubleLanes;
      if (j % 2 == 0) next->fetch(at);
      values[j] = kEstimate(load_widened(first + at),
                            kSharesSecond ? splat_double(shared) : load_widened(second + at));
    }
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      store_narrowed(values[j] * (1 - error), inner + i + j * kDoubleLanes);
      store_narrowed(values[j] * (1 + error), outer + i + j * kDoubleLanes);
    }
  }
}

struct Method {
  void (*bracket)(const Bracketing&);
  double error = kError;
};

Method of(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kLog: return {bracket<log, kInterleaved>};
    case kLog1p: return {bracket<log1p, kInterleaved>};
    case kLog2: return {bracket<log2>};
    case kLog10: return {bracket<log10>};
    case kExpm1: return {bracket<expm1, kInterleaved>};
    case kPow: return {bracket<pow>};
    case kTan: return {bracket<tan>};
    case kAsin: return {bracket<asin>};
    case kAcos: return {bracket<acos>};
    case kAtan: return {bracket<atan>};
    case kAtan2: return {bracket<atan2>};
    case kHypot: return {bracket<hypot>};
    case kSinh: return {bracket<sinh>};
    case kCosh: return {bracket<cosh>};
    case kAsinh: return {bracket<asinh>};
    case kAcosh: return {bracket<acosh>};
    case kAtanh: return {bracket<atanh, std::min(kInterleaved, 2)>};
    case kErfc: return {bracket<erfc>};
    case kFmod: return {bracket<fmod>, 0};
    case kRemainder: return {bracket<remainder>, 0};
    case kFloorDivide: return {bracket<floor_divide>, 0};
    default: return {bracket<none>};
  }
}

}  // namespace estimate

#ifdef RUSHLIGHT_ISA_AVX512
// 2^y as a tabulated 2^(j / 16) times a Chebyshev fit. It needs no second look: a trial of every
// float shows that it rounds as the reference does.
RUSHLIGHT_INLINE Doubles power_of_two(Doubles y) {
  static constexpr double kSixteenths[] = {
      0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
      0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
      0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
      0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
  // What is left of y beyond the nearest sixteenth, which is 0 for an infinity.
  const Doubles r = _mm512_maskz_reduce_pd(0xFF, y, 4 << 4 | _MM_FROUND_NO_EXC);
  const Doubles entry = _mm512_permutex2var_pd(
      load(kSixteenths), _mm512_castpd_si512(y + kWholeRounder / 16), load(kSixteenths + 8));
  Doubles slope = splat_double(0.00015403723980749256);
  RUSHLIGHT_UNROLL
  for (const double coefficient : {0.0013333781576784268, 0.009618129106919537, 0.0555041086566393,
                                   0.24022650695910075, 0.6931471805599457})
    slope = mul_add(slope, r, splat_double(coefficient));
  // This takes the exponent's floor.
  return _mm512_maskz_scalef_pd(0xFF, mul_add(entry * r, slope, entry), y - r);
}

bool raise_two(const Runs& runs) {
  constexpr int64_t kStep = estimate::kBlock;
  const auto* y = static_cast<const float*>(runs.operands[0]);
  auto* result = static_cast<float*>(runs.result);
  const int64_t whole = runs.count & -kStep;
  for (int64_t i = 0; i < whole; i += kStep) {
    Doubles values[estimate::kInterleaved];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < estimate::kInterleaved; ++j)
      values[j] = power_of_two(load_widened(y + i + j * kDoubleLanes));
    RUSHLIGHT_UNROLL
    for (int j = 0; j < estimate::kInterleaved; ++j)
      store_narrowed(values[j], result + i + j * kDoubleLanes);
  }
  return whole == runs.count || finish_runs(raise_two, runs, whole, kStep, {{4}, 4});
}
#endif

// Puts the reference's result in each lane of `inner` where `outer` differs from it.
[[gnu::noinline]] void settle(ScalarOp op, const float* a, const float* b, float* inner,
                              const float* outer, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (inner[i] != outer[i])
      inner[i] = static_cast<float>(reference::apply_real(op, a[i], b[i], 0));
  }
}

}  // namespace

bool apply_rounded(const Runs& runs) {
  const ScalarOp op = runs.operation.op;
  const auto* first = static_cast<const float*>(runs.operands[0]);
  const auto* second = static_cast<const float*>(runs.operands[info_of(op).arity - 1]);
  auto* result = static_cast<float*>(runs.result);
  alignas(kAlignment) float inner[kTileSize], outer[kTileSize];
  estimate::Method method = estimate::of(op);
  const int64_t whole = runs.count & -estimate::kBlock;
  estimate::Bracketing task = {first, second, 0, method.error, inner, outer, whole, runs.next};
  if (op == ScalarOp::kPow && (runs.uniform & 1) != 0 && *first > 0 && *first < INFINITY) {
    method.bracket = estimate::bracket<estimate::pow_of_logarithm, 1, true>;
    task.first = second;
    task.shared = std::log2(double{*first});
  }
  method.bracket(task);
  if (whole < runs.count) {
    const int64_t rest = runs.count - whole;
    float a[estimate::kBlock] = {}, b[estimate::kBlock] = {};
    for_each_vector(rest, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      store(lanes.read(task.first + whole + i), a + i);
      store(lanes.read(second + whole + i), b + i);
    });
    method.bracket({a, b, task.shared, task.error, inner + whole, outer + whole,
                    round_up<int64_t>(rest, kLanes)});
  }
  for_each_vector(runs.count, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    if (!all_lanes(load(inner + i) == load(outer + i))) [[unlikely]] {
      settle(op, first + i, second + i, inner + i, outer + i,
             std::min<int64_t>(kLanes, runs.count - i));
    }
    lanes.write(load(inner + i), result + i);
  });
  return true;
}

TermLoop powers_of_two() {
#ifdef RUSHLIGHT_ISA_AVX512
  return raise_two;
#else
  return nullptr;
#endif
}

RUSHLIGHT_END_ISA
