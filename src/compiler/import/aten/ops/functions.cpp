// Mathematical functions of one operand.
#include <cmath>
#include <numbers>

#include "compiler/import/aten/ops/pointwise.h"

namespace rushlight::aten {
namespace {

using enum ScalarOp;
using P = const Pointwise&;

constexpr double kPi = std::numbers::pi;

// Integers are whole already.
std::function<Outputs(Call&)> rounding(ScalarOp op) {
  return [op](Call& call) {
    return is_float(call.result_dtype()) ? apply(op, {call.self()}) : call.self();
  };
}

Value sign(const Pointwise& x) {
  const Value value = x.self();
  return cast(lt(0, value), value.dtype()) - cast(lt(value, 0), value.dtype());
}

Value round_to_decimals(P x) {
  const auto decimals = static_cast<double>(x->integer("decimals"));
  const double scale = std::pow(10, std::abs(decimals));
  return decimals < 0 ? apply(kRound, {x.self() / scale}) * scale
                      : apply(kRound, {x.self() * scale}) / scale;
}

Value entropy(P x) {
  const Value p = x.self();
  return where(lt(p, 0), -INFINITY, where(eq(p, 0), 0, -p * log(p)));
}

Value normal_probability(P x) { return (1 + apply(kErf, {x.self() / std::numbers::sqrt2})) * 0.5; }

Value logit(P x) {
  Value p = x.self();
  if (x->has("eps") && x->real("eps") >= 0) {
    p = where(lt(p, x["eps"]), x["eps"], minimum(p, 1 - x["eps"]));
  }
  return log(p / (1 - p));
}

Value sinc(P x) {
  const Value angle = x.self() * kPi;
  return where(eq(angle, 0), 1, apply(kSin, {angle}) / angle);
}

}  // namespace

OpRows function_ops() {
  return {
      {"neg negative(self)", unary(kNeg), OnComplex::kEachPart},
      {"abs absolute(self)", unary(kAbs)},
      {"sign sgn(self)", pointwise(sign)},
      {"floor(self)", rounding(kFloor)},
      {"ceil(self)", rounding(kCeil)},
      {"round(self)", rounding(kRound)},
      {"trunc fix(self)", rounding(kTrunc)},
      {"round.decimals(self, decimals)", pointwise(round_to_decimals)},
      {"frac(self)", pointwise([](P x) { return x.self() - apply(kTrunc, {x.self()}); })},
      {"square(self)", pointwise([](P x) { return x.self() * x.self(); })},
      {"reciprocal(self)", pointwise([](P x) { return 1 / x.self(); })},
      {"sqrt(self)", unary(kSqrt)},
      {"rsqrt(self)", unary(kRsqrt)},
      {"exp(self)", unary(kExp)},
      {"exp2 special_exp2(self)", pointwise([](P x) { return apply(kPow, {2, x.self()}); })},
      {"expm1 special_expm1(self)", unary(kExpm1)},
      {"log(self)", unary(kLog)},
      {"log1p special_log1p(self)", unary(kLog1p)},
      {"log2(self)", unary(kLog2)},
      {"log10(self)", unary(kLog10)},
      {"logit special_logit(self, eps=None)", pointwise(logit)},
      {"deg2rad(self)", pointwise([](P x) { return x.self() * (kPi / 180); })},
      {"rad2deg(self)", pointwise([](P x) { return x.self() * (180 / kPi); })},
      {"sinc special_sinc(self)", pointwise(sinc)},
      {"sin(self)", unary(kSin)},
      {"cos(self)", unary(kCos)},
      {"tan(self)", unary(kTan)},
      {"asin arcsin(self)", unary(kAsin)},
      {"acos arccos(self)", unary(kAcos)},
      {"atan arctan(self)", unary(kAtan)},
      {"sinh(self)", unary(kSinh)},
      {"cosh(self)", unary(kCosh)},
      {"tanh(self)", unary(kTanh)},
      {"asinh arcsinh(self)", unary(kAsinh)},
      {"acosh arccosh(self)", unary(kAcosh)},
      {"atanh arctanh(self)", unary(kAtanh)},
      {"erf special_erf(self)", unary(kErf)},
      {"erfc special_erfc(self)", unary(kErfc)},
      {"special_ndtr(self)", pointwise(normal_probability)},
      {"special_entr(self)", pointwise(entropy)},
  };
}

}  // namespace rushlight::aten
