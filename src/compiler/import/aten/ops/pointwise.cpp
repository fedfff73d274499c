// Elementwise arithmetic on several operands.
#include "compiler/import/aten/ops/pointwise.h"

#include <algorithm>

namespace rushlight::aten {
namespace {

using enum ScalarOp;
using P = const Pointwise&;

Value times_alpha(const Pointwise& x, std::string_view name) {
  return x.is_literal("alpha", 1) ? x[name] : x[name] * x["alpha"];
}

Value floor_divide(P x) { return apply(kFloorDivide, {x["self"], x.factor()}); }

Value divide(const Pointwise& x) {
  const std::string mode = x->has("rounding_mode") ? x->text("rounding_mode") : "";
  if (mode == "floor") return floor_divide(x);
  const Value quotient = x["self"] / x.factor();
  if (mode != "trunc" || !is_float(quotient.dtype())) return quotient;
  return apply(kTrunc, {x.has_single_factor() ? quotient : x.finish(quotient)});
}

// PyTorch has these shortcuts too, and they differ from pow() at -infinity.
Value tensor_power(const Pointwise& x) {
  const Value base = x["self"];
  if (x.is_literal("exponent", 2)) return base * base;
  if (x.is_literal("exponent", 3)) return base * base * base;
  if (is_float(base.dtype())) {
    if (x.is_literal("exponent", 0.5)) return sqrt(base);
    if (x.is_literal("exponent", -0.5)) return rsqrt(base);
    if (x.is_literal("exponent", -1)) return 1 / base;
    if (x.is_literal("exponent", -2)) return 1 / (base * base);
  }
  return apply(kPow, {base, x["exponent"]});
}

Value clamp(const Pointwise& x) {
  if (x->has("min") && x->has("max")) return apply(kClamp, {x.self(), x["min"], x["max"]});
  return x->has("min") ? maximum(x.self(), x["min"]) : minimum(x.self(), x["max"]);
}

// It starts from the nearer end, so that weights of 0 and 1 are exact.
Value lerp(P x) {
  const Value difference = x["end"] - x.self();
  return where(lt(abs(x["weight"]), 0.5), x.self() + x["weight"] * difference,
               x["end"] - difference * (1 - x["weight"]));
}

// A maximum or minimum in which a NaN loses.
Value unless_nan(P x, ScalarOp op) {
  const Value a = x["self"];
  const Value b = x["other"];
  return where(ne(a, a), b, where(ne(b, b), a, apply(op, {a, b})));
}

Value logaddexp(P x) {
  const Value a = x["self"];
  const Value b = x["other"];
  // The difference of two equal infinities would be NaN.
  const Value gap = where(eq(a, b), 0, abs(a - b));
  return maximum(a, b) + apply(kLog1p, {exp(-gap)});
}

// 0 times any logarithm but that of a NaN is 0.
Value times_log(P x, ScalarOp logarithm) {
  const Value a = x["self"];
  const Value b = x["other"];
  return where(eq(a, 0) & eq(b, b), 0, a * apply(logarithm, {b}));
}

}  // namespace

Pointwise::Pointwise(const Call& call) : call_(call), common_(call.result_dtype()) {
  for (const std::string_view second : {"other", "exponent"}) {
    if (!call.has("self") || !call.has(second)) continue;
    const DType promoted = call.promoted_dtype("self", second);
    if (is_float(promoted) == is_float(common_)) common_ = promote_types(common_, promoted);
  }
}

Value Pointwise::operator[](std::string_view name) const {
  const bool is_operand = call_.is_tensor(name) || name == "self" || name == "other";
  return is_operand ? widened(call_.tensor(name, common_))
                    : call_.tensor(name, compute_dtype(common_));
}

bool Pointwise::has_single_factor() const {
  return std::ranges::all_of(call_.tensor("other").shape(),
                             [](const SymInt& size) { return size == 1; });
}

Value Pointwise::factor() const {
  const bool is_half = compute_dtype(common_) != common_;
  return is_half && has_single_factor() ? call_.tensor("other", compute_dtype(common_))
                                        : (*this)["other"];
}

bool Pointwise::is_literal(std::string_view name, double value) const {
  const auto& argument = call_.argument(name).value;
  const auto* integer = std::get_if<int64_t>(&argument);
  const auto* real = std::get_if<double>(&argument);
  return (integer != nullptr && static_cast<double>(*integer) == value) ||
         (real != nullptr && *real == value);
}

std::function<Outputs(Call&)> pointwise(Value (*formula)(const Pointwise&)) {
  return [formula](Call& call) {
    const Pointwise operands(call);
    return operands.finish(formula(operands));
  };
}

std::function<Outputs(Call&)> unary(ScalarOp op) {
  return [op](Call& call) { return apply(op, {cast(call.self(), call.result_dtype())}); };
}

std::function<Outputs(Call&)> binary(ScalarOp op) {
  return [op](Call& call) {
    const Pointwise x(call);
    return x.finish(apply(op, {x["self"], x["other"]}));
  };
}

OpRows pointwise_ops() {
  return {
      {"add.Tensor add.Scalar(self, other, alpha=1)",
       pointwise([](P x) { return x["self"] + times_alpha(x, "other"); })},
      {"sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar(self, other, alpha=1)",
       pointwise([](P x) { return x["self"] - times_alpha(x, "other"); })},
      {"rsub.Tensor rsub.Scalar(self, other, alpha=1)",
       pointwise([](P x) { return x["other"] - times_alpha(x, "self"); })},
      {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar(self, other)",
       pointwise([](P x) { return x["self"] * x.factor(); })},
      {"div.Tensor div.Scalar divide.Tensor divide.Scalar true_divide.Tensor "
       "true_divide.Scalar(self, other)",
       pointwise(divide)},
      {"div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode(self, other, "
       "rounding_mode)",
       pointwise(divide)},
      {"floor_divide floor_divide.Scalar(self, other)", pointwise(floor_divide)},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor(self, other)",
       binary(kRemainder)},
      {"fmod.Tensor fmod.Scalar(self, other)", binary(kFmod)},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar pow.Tensor(self, exponent)",
       pointwise(tensor_power)},
      {"minimum min.other(self, other)", binary(kMinimum)},
      {"maximum max.other(self, other)", binary(kMaximum)},
      {"fmin(self, other)", pointwise([](P x) { return unless_nan(x, kMinimum); })},
      {"fmax(self, other)", pointwise([](P x) { return unless_nan(x, kMaximum); })},
      {"addcmul(self, tensor1, tensor2, value=1)",
       pointwise([](P x) { return x.self() + x["value"] * x["tensor1"] * x["tensor2"]; })},
      {"addcdiv(self, tensor1, tensor2, value=1)",
       pointwise([](P x) { return x.self() + x["value"] * x["tensor1"] / x["tensor2"]; })},
      {"lerp.Scalar lerp.Tensor(self, end, weight)", pointwise(lerp)},
      {"logaddexp(self, other)", pointwise(logaddexp)},
      {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other(self, other)",
       pointwise([](P x) { return times_log(x, kLog); })},
      {"special_xlog1py(self, other)", pointwise([](P x) { return times_log(x, kLog1p); })},
      {"atan2 arctan2(self, other)", binary(kAtan2)},
      {"hypot(self, other)", binary(kHypot)},
      {"copysign.Tensor copysign.Scalar(self, other)", binary(kCopysign)},
      {"clamp clamp.Tensor clip clip.Tensor(self, min=None, max=None)", pointwise(clamp)},
      {"clamp_min clamp_min.Tensor(self, min)", pointwise(clamp)},
      {"clamp_max clamp_max.Tensor(self, max)", pointwise(clamp)},

      {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor __and__.Tensor "
       "__and__.Scalar(self, other)",
       binary(kAnd)},
      {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor __or__.Tensor "
       "__or__.Scalar(self, other)",
       binary(kOr)},
      {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor __xor__.Tensor "
       "__xor__.Scalar(self, other)",
       binary(kXor)},
      {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor "
       "__lshift__.Scalar(self, other)",
       binary(kShiftLeft)},
      {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor "
       "__rshift__.Scalar(self, other)",
       binary(kShiftRight)},
      {"bitwise_not(self)", unary(kNot)},
  };
}

}  // namespace rushlight::aten
