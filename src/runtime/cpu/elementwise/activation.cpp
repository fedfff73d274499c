#include "runtime/cpu/elementwise/activation.h"

#include "format/leaky_relu.h"

RUSHLIGHT_BEGIN_ISA

ActivationTerm match_activation(ExpressionView terms, const Term& term) {
  if (term.dtype != DType::kF32) return {};
  const Term* x = &terms[term.operands[0]];
  const auto constant = [&](int i) { return constant_in(terms[term.operands[i]]); };
  const auto clamp_to = [&](float low, float high) -> ActivationTerm {
    if (std::isnan(low) || std::isnan(high)) return {};
    return {Activation::kClamp, x, low, high};
  };
  switch (term.op) {
    case ScalarOp::kRelu: return clamp_to(0, INFINITY);
    case ScalarOp::kClamp: return clamp_to(constant(1), constant(2));
    case ScalarOp::kMaximum: return clamp_to(constant(1), INFINITY);
    case ScalarOp::kMinimum: return clamp_to(-INFINITY, constant(1));
    case ScalarOp::kHardswish: return {Activation::kHardswish, x};
    default: break;
  }
  const Term* slope = leaky_slope(terms, term);
  x = &terms[term.operands[1]];
  if (slope == nullptr) return {};
  if (slope->op == ScalarOp::kInput) return {.kind = Activation::kLeaky, .x = x, .slopes = slope};
  if (slope->op == ScalarOp::kConstant) return {Activation::kLeaky, x, constant_in(*slope)};
  return {};
}

RUSHLIGHT_END_ISA
