// Recognises the activation functions that kernels apply in registers.
#pragma once

#include <cmath>

#include "format/expression.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

enum class Activation : uint8_t { kNone, kClamp, kHardswish, kLeaky };

struct ActivationTerm {
  Activation kind = Activation::kNone;
  const Term* x = nullptr;
  float low = 0;  ///< A clamp's, or a leaky ReLU's one slope.
  float high = 0;
  const Term* slopes = nullptr;  ///< Or the input that holds the slopes.
};

/// NaN, unless `term` is a constant.
inline float constant_in(const Term& term) {
  return term.op == ScalarOp::kConstant ? static_cast<float>(term.immediate.real()) : NAN;
}

/// What `term`, which is one of `terms`, does to its `x`.
ActivationTerm match_activation(ExpressionView terms, const Term& term);

RUSHLIGHT_END_ISA
