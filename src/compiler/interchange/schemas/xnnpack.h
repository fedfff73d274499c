// The generated schema of XNNPACK blobs, with what the reader and the writer must agree on.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "compiler/interchange/schemas/xnnpack_generated.h"
#include "format/expression.h"

namespace rushlight::xnnpack_schema {

inline constexpr uint32_t kNone = UINT32_MAX;  ///< As a tensor's id, or its argument.
inline constexpr uint32_t kIsInput = 1;
inline constexpr uint32_t kIsOutput = 2;

// Flags of operators.
inline constexpr uint32_t kTransposesSecond = 1;
inline constexpr uint32_t kAlignsCorners = 8;
inline constexpr uint32_t kHasFloat32Weights = 8;
inline constexpr uint32_t kKeepsDims = 0x40;

/// 4-bit weights are stored plus this, the even ones in the low halves of bytes.
inline constexpr int kNibbleZero = 8;

inline constexpr std::array<std::pair<Kind, ScalarOp>, 21> kFunctions = {{
    {Kind::Add, ScalarOp::kAdd},         {Kind::Sub, ScalarOp::kSub},
    {Kind::Mul, ScalarOp::kMul},         {Kind::Div, ScalarOp::kDiv},
    {Kind::Minimum, ScalarOp::kMinimum}, {Kind::Maximum, ScalarOp::kMaximum},
    {Kind::Sigmoid, ScalarOp::kSigmoid}, {Kind::Floor, ScalarOp::kFloor},
    {Kind::Ceil, ScalarOp::kCeil},       {Kind::Sqrt, ScalarOp::kSqrt},
    {Kind::Rsqrt, ScalarOp::kRsqrt},     {Kind::Hardswish, ScalarOp::kHardswish},
    {Kind::Neg, ScalarOp::kNeg},         {Kind::Abs, ScalarOp::kAbs},
    {Kind::Log, ScalarOp::kLog},         {Kind::Exp, ScalarOp::kExp},
    {Kind::Gelu, ScalarOp::kGelu},       {Kind::GeluTanh, ScalarOp::kGeluTanh},
    {Kind::Tanh, ScalarOp::kTanh},       {Kind::Sin, ScalarOp::kSin},
    {Kind::Cos, ScalarOp::kCos},
}};

}  // namespace rushlight::xnnpack_schema
