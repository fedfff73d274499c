// What each scalar op means for floats.
#pragma once

#include <cmath>
#include <numbers>

#include "format/expression.h"

namespace rushlight::reference::real {

inline double minimum(double a, double b) { return a < b || std::isnan(a) ? a : b; }
inline double maximum(double a, double b) { return a > b || std::isnan(a) ? a : b; }
inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double hardsigmoid(double x) { return minimum(maximum(x + 3, 0), 6) / 6; }

inline double gelu_tanh(double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / 2 * (1 + std::tanh(inner));
}

inline double remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// floor(a / b) would be one too large where the quotient rounds up to a whole number.
inline double floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

/// Inlined with a constant `op`, it links in only the functions that this op needs.
[[gnu::always_inline]] inline double apply(ScalarOp op, double a, double b, double c) {
  using enum ScalarOp;
  switch (op) {
    case kEq: return a == b ? 1 : 0;
    case kNe: return a != b ? 1 : 0;
    case kLt: return a < b ? 1 : 0;
    case kLe: return a <= b ? 1 : 0;
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kFloorDivide: return floor_divide(a, b);
    case kRemainder: return remainder(a, b);
    case kFmod: return std::fmod(a, b);
    case kPow: return std::pow(a, b);
    case kMinimum: return minimum(a, b);
    case kMaximum: return maximum(a, b);
    case kClamp: return minimum(maximum(a, b), c);
    case kRelu: return maximum(a, 0);
    case kNeg: return -a;
    case kAbs: return std::abs(a);
    case kFloor: return std::floor(a);
    case kCeil: return std::ceil(a);
    case kRound: return std::nearbyint(a);
    case kTrunc: return std::trunc(a);
    case kCopysign: return std::copysign(a, b);
    case kSqrt: return std::sqrt(a);
    case kRsqrt: return 1 / std::sqrt(a);
    case kExp: return std::exp(a);
    case kExpm1: return std::expm1(a);
    case kLog: return std::log(a);
    case kLog1p: return std::log1p(a);
    case kLog2: return std::log2(a);
    case kLog10: return std::log10(a);
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTan: return std::tan(a);
    case kAsin: return std::asin(a);
    case kAcos: return std::acos(a);
    case kAtan: return std::atan(a);
    case kAtan2: return std::atan2(a, b);
    case kHypot: return std::hypot(a, b);
    case kSinh: return std::sinh(a);
    case kCosh: return std::cosh(a);
    case kTanh: return std::tanh(a);
    case kAsinh: return std::asinh(a);
    case kAcosh: return std::acosh(a);
    case kAtanh: return std::atanh(a);
    case kErf: return std::erf(a);
    case kErfc: return std::erfc(a);
    case kSigmoid: return sigmoid(a);
    case kSilu: return a * sigmoid(a);
    case kGelu: return a / 2 * std::erfc(-a / std::numbers::sqrt2);
    case kGeluTanh: return gelu_tanh(a);
    case kHardsigmoid: return hardsigmoid(a);
    case kHardswish: return a * hardsigmoid(a);
    default: return NAN;
  }
}

}  // namespace rushlight::reference::real
