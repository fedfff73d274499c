// Elementwise arithmetic, comparisons and activations.
#include <cmath>

#include "compiler/error.h"
#include "compiler/import/aten/call.h"
#include "compiler/import/aten/promotion.h"

namespace rushlight::aten {
namespace {

using enum ScalarOp;

// PyTorch converts operands to their common dtype, computes half-width floats in float32, and
// rounds once. An in-place op's result is converted again, to its first argument's dtype.
class Pointwise {
 public:
  explicit Pointwise(const Call& call) : call_(call), common_(call.result_dtype()) {
    if (call.has("other") && call.has("self") && !call.has("condition")) {
      const DType promoted = call.promoted_dtype("self", "other");
      if (is_float(promoted) == is_float(common_)) common_ = promote_types(common_, promoted);
    }
  }

  Value operator[](std::string_view name) const {
    return call_.is_tensor(name) ? widened(call_.tensor(name, common_))
                                 : call_.tensor(name, compute_dtype(common_));
  }
  Value self() const { return widened(cast(call_.self(), common_)); }
  Value finish(Value result) const { return cast(result, call_.result_dtype()); }
  const Call* operator->() const { return &call_; }

 private:
  const Call& call_;
  DType common_;
};

std::function<Outputs(Call&)> pointwise(Value (*formula)(const Pointwise&)) {
  return [formula](Call& call) {
    const Pointwise operands(call);
    return operands.finish(formula(operands));
  };
}

std::function<Outputs(Call&)> unary(ScalarOp op) {
  return [op](Call& call) { return apply(op, {cast(call.self(), call.result_dtype())}); };
}

// Integers are whole already.
std::function<Outputs(Call&)> rounding(ScalarOp op) {
  return [op](Call& call) {
    return is_float(call.result_dtype()) ? apply(op, {call.self()}) : call.self();
  };
}

std::function<Outputs(Call&)> binary(ScalarOp op) {
  return [op](Call& call) {
    const Pointwise x(call);
    return x.finish(apply(op, {x["self"], x["other"]}));
  };
}

std::function<Outputs(Call&)> comparison(ScalarOp op, bool is_swapped = false) {
  return [=](Call& call) {
    const DType common = call.promoted_dtype("self", "other");
    const Value a = call.tensor("self", common);
    const Value b = call.tensor("other", common);
    return is_swapped ? apply(op, {b, a}) : apply(op, {a, b});
  };
}

std::function<Outputs(Call&)> logical(ScalarOp op) {
  return [op](Call& call) {
    return apply(op, {call.tensor("self", DType::kBool), call.tensor("other", DType::kBool)});
  };
}

bool is_literal(const Pointwise& x, std::string_view name, double value) {
  const auto& argument = x->argument(name).value;
  const auto* integer = std::get_if<int64_t>(&argument);
  const auto* real = std::get_if<double>(&argument);
  return (integer != nullptr && static_cast<double>(*integer) == value) ||
         (real != nullptr && *real == value);
}

Value times_alpha(const Pointwise& x, std::string_view name) {
  return is_literal(x, "alpha", 1) ? x[name] : x[name] * x["alpha"];
}

Value divide(const Pointwise& x) {
  const std::string mode = x->has("rounding_mode") ? x->text("rounding_mode") : "";
  if (mode == "floor") return apply(kFloorDivide, {x["self"], x["other"]});
  const Value quotient = x["self"] / x["other"];
  return mode == "trunc" && is_float(quotient.dtype()) ? apply(kTrunc, {x.finish(quotient)})
                                                       : quotient;
}

// PyTorch has these shortcuts too, and they differ from pow() at -infinity.
Value power(const Pointwise& x) {
  const Value base = x["self"];
  if (is_literal(x, "exponent", 2)) return base * base;
  if (is_literal(x, "exponent", 3)) return base * base * base;
  if (is_float(base.dtype())) {
    if (is_literal(x, "exponent", 0.5)) return sqrt(base);
    if (is_literal(x, "exponent", -0.5)) return rsqrt(base);
    if (is_literal(x, "exponent", -1)) return 1 / base;
    if (is_literal(x, "exponent", -2)) return 1 / (base * base);
  }
  return apply(kPow, {base, x["exponent"]});
}

Value clamp(const Pointwise& x) {
  if (x->has("min") && x->has("max")) return apply(kClamp, {x.self(), x["min"], x["max"]});
  return x->has("min") ? maximum(x.self(), x["min"]) : minimum(x.self(), x["max"]);
}

Value sign(const Pointwise& x) {
  const Value value = x.self();
  return cast(lt(0, value), value.dtype()) - cast(lt(value, 0), value.dtype());
}

Value elu(const Pointwise& x) {
  const Value below = apply(kExpm1, {x.self() * x["input_scale"]}) * (x["alpha"] * x["scale"]);
  return where(le(x.self(), 0), below, x.self() * x["scale"]);
}

Value softplus(const Pointwise& x) {
  const Value scaled = x.self() * x["beta"];
  return where(lt(x["threshold"], scaled), x.self(), apply(kLog1p, {exp(scaled)}) / x["beta"]);
}

Value prelu(const Pointwise& x) {
  const Value value = x.self();
  const Value slope =
      value.rank() < 2 ? reshape(x["weight"], {}) : along(x["weight"], 1, value.rank());
  return where(lt(0, value), value, value * slope);
}

Value gelu(Call& call) {
  return apply(call.text("approximate") == "tanh" ? kGeluTanh : kGelu, {call.self()});
}

Value select_by(Call& call) {
  const DType dtype = call.result_dtype();
  return where(call.tensor("condition", DType::kBool), call.tensor("self", dtype),
               call.tensor("other", dtype));
}

Value masked_fill(Call& call) {
  return where(call.tensor("mask", DType::kBool), call.tensor("value", call.result_dtype()),
               call.self());
}

Value is_infinite(Value x) {
  return is_float(x.dtype()) ? eq(abs(x), HUGE_VAL) : full(x.graph(), DType::kBool, x.shape(), 0);
}

}  // namespace

OpRows pointwise_ops() {
  using P = const Pointwise&;
  return {
      {"add.Tensor add.Scalar(self, other, alpha=1)",
       pointwise([](P x) { return x["self"] + times_alpha(x, "other"); })},
      {"sub.Tensor sub.Scalar(self, other, alpha=1)",
       pointwise([](P x) { return x["self"] - times_alpha(x, "other"); })},
      {"rsub.Tensor rsub.Scalar(self, other, alpha=1)",
       pointwise([](P x) { return x["other"] - times_alpha(x, "self"); })},
      {"mul.Tensor mul.Scalar(self, other)", binary(kMul)},
      {"div.Tensor div.Scalar true_divide.Tensor true_divide.Scalar(self, other)",
       pointwise(divide)},
      {"div.Tensor_mode div.Scalar_mode(self, other, rounding_mode)", pointwise(divide)},
      {"floor_divide floor_divide.Scalar(self, other)", binary(kFloorDivide)},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor(self, other)",
       binary(kRemainder)},
      {"fmod.Tensor fmod.Scalar(self, other)", binary(kFmod)},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow.Tensor(self, exponent)",
       pointwise(power)},
      {"minimum min.other(self, other)", binary(kMinimum)},
      {"maximum max.other(self, other)", binary(kMaximum)},
      {"atan2(self, other)", binary(kAtan2)},
      {"hypot(self, other)", binary(kHypot)},
      {"copysign.Tensor copysign.Scalar(self, other)", binary(kCopysign)},
      {"clamp clamp.Tensor clip clip.Tensor(self, min=None, max=None)", pointwise(clamp)},
      {"clamp_min clamp_min.Tensor(self, min)", pointwise(clamp)},
      {"clamp_max clamp_max.Tensor(self, max)", pointwise(clamp)},

      {"bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor __and__.Scalar(self, other)",
       binary(kAnd)},
      {"bitwise_or.Tensor bitwise_or.Scalar __or__.Tensor __or__.Scalar(self, other)", binary(kOr)},
      {"bitwise_xor.Tensor bitwise_xor.Scalar __xor__.Tensor __xor__.Scalar(self, other)",
       binary(kXor)},
      {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor "
       "__lshift__.Scalar(self, other)",
       binary(kShiftLeft)},
      {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor "
       "__rshift__.Scalar(self, other)",
       binary(kShiftRight)},
      {"bitwise_not(self)", unary(kNot)},
      {"logical_and(self, other)", logical(kAnd)},
      {"logical_or(self, other)", logical(kOr)},
      {"logical_xor(self, other)", logical(kXor)},
      {"logical_not(self)", [](Call& c) { return ~c.tensor("self", DType::kBool); }},

      {"eq.Tensor eq.Scalar(self, other)", comparison(kEq)},
      {"ne.Tensor ne.Scalar(self, other)", comparison(kNe)},
      {"lt.Tensor lt.Scalar(self, other)", comparison(kLt)},
      {"le.Tensor le.Scalar(self, other)", comparison(kLe)},
      {"gt.Tensor gt.Scalar(self, other)", comparison(kLt, true)},
      {"ge.Tensor ge.Scalar(self, other)", comparison(kLe, true)},
      {"isnan(self)", [](Call& c) { return ne(c.self(), c.self()); }},
      {"isinf(self)", [](Call& c) { return is_infinite(c.self()); }},
      {"isfinite(self)", [](Call& c) { return eq(c.self(), c.self()) & ~is_infinite(c.self()); }},
      {"where.self where.ScalarSelf where.ScalarOther where.Scalar(condition, self, other)",
       select_by},
      {"masked_fill.Scalar masked_fill.Tensor(self, mask, value)", masked_fill},

      {"neg(self)", unary(kNeg), OnComplex::kEachPart},
      {"abs(self)", unary(kAbs)},
      {"sign(self)", pointwise(sign)},
      {"floor(self)", rounding(kFloor)},
      {"ceil(self)", rounding(kCeil)},
      {"round(self)", rounding(kRound)},
      {"trunc(self)", rounding(kTrunc)},
      {"square(self)", pointwise([](P x) { return x.self() * x.self(); })},
      {"reciprocal(self)", pointwise([](P x) { return 1 / x.self(); })},
      {"sqrt(self)", unary(kSqrt)},
      {"rsqrt(self)", unary(kRsqrt)},
      {"exp(self)", unary(kExp)},
      {"expm1(self)", unary(kExpm1)},
      {"log(self)", unary(kLog)},
      {"log1p(self)", unary(kLog1p)},
      {"log2(self)", unary(kLog2)},
      {"log10(self)", unary(kLog10)},
      {"sin(self)", unary(kSin)},
      {"cos(self)", unary(kCos)},
      {"tan(self)", unary(kTan)},
      {"asin(self)", unary(kAsin)},
      {"acos(self)", unary(kAcos)},
      {"atan(self)", unary(kAtan)},
      {"sinh(self)", unary(kSinh)},
      {"cosh(self)", unary(kCosh)},
      {"tanh(self)", unary(kTanh)},
      {"asinh(self)", unary(kAsinh)},
      {"acosh(self)", unary(kAcosh)},
      {"atanh(self)", unary(kAtanh)},
      {"erf(self)", unary(kErf)},
      {"erfc(self)", unary(kErfc)},

      {"relu(self)", unary(kRelu)},
      {"sigmoid(self)", unary(kSigmoid)},
      {"silu(self)", unary(kSilu)},
      {"hardsigmoid(self)", unary(kHardsigmoid)},
      {"hardswish(self)", unary(kHardswish)},
      {"gelu(self, approximate='none')", gelu},
      {"relu6(self)", [](Call& c) { return apply(kClamp, {c.self(), 0, 6}); }},
      {"hardtanh(self, min_val=-1, max_val=1)",
       pointwise([](P x) { return apply(kClamp, {x.self(), x["min_val"], x["max_val"]}); })},
      {"leaky_relu(self, negative_slope=0.01)", pointwise([](P x) {
         return where(lt(0, x.self()), x.self(), x.self() * x["negative_slope"]);
       })},
      {"prelu(self, weight)", pointwise(prelu)},
      {"elu(self, alpha=1, scale=1, input_scale=1)", pointwise(elu)},
      {"softplus(self, beta=1, threshold=20)", pointwise(softplus)},
      {"mish(self)",
       pointwise([](P x) { return x.self() * apply(kTanh, {apply(kLog1p, {exp(x.self())})}); })},
  };
}

}  // namespace rushlight::aten
