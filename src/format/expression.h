// The scalar-expression form: the one description of elementwise work, whether it runs as a loop
// of its own or as the epilogue of a GEMM or convolution.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/scalar.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// Which dtypes an op's operands may have. Half-width floats are only ever loaded and cast.
enum class Domain : uint8_t { kAny, kNumber, kReal, kInteger };

// X(enumerator, name, operand count, domain). Positions are stored in files: append only.
// Each op means what the PyTorch function of that name means; runtime/reference/scalar_ops.cpp is
// the definition.
#define RUSHLIGHT_SCALAR_OPS(X)                                                       \
  X(kInput, "input", 0, kAny)       /* The element of input `immediate`. */           \
  X(kConstant, "constant", 0, kAny) /* `immediate` itself. */                         \
  X(kSize, "size", 0, kAny)         /* Run-time integer `immediate`, an int64. */     \
  X(kCast, "cast", 1, kAny)                                                           \
  X(kWhere, "where", 3, kAny)                                                         \
  X(kEq, "eq", 2, kNumber)                                                            \
  X(kNe, "ne", 2, kNumber)                                                            \
  X(kLt, "lt", 2, kNumber)                                                            \
  X(kLe, "le", 2, kNumber)                                                            \
  X(kAdd, "add", 2, kNumber)                                                          \
  X(kSub, "sub", 2, kNumber)                                                          \
  X(kMul, "mul", 2, kNumber)                                                          \
  X(kDiv, "div", 2, kNumber) /* Integers round toward zero. */                        \
  X(kFloorDivide, "floor_divide", 2, kNumber)                                         \
  X(kRemainder, "remainder", 2, kNumber)                                              \
  X(kFmod, "fmod", 2, kNumber)                                                        \
  X(kPow, "pow", 2, kNumber)                                                          \
  X(kMinimum, "minimum", 2, kNumber) /* These four pass on a NaN. */                  \
  X(kMaximum, "maximum", 2, kNumber)                                                  \
  X(kClamp, "clamp", 3, kNumber)                                                      \
  X(kRelu, "relu", 1, kNumber)                                                        \
  X(kNeg, "neg", 1, kNumber)                                                          \
  X(kAbs, "abs", 1, kNumber)                                                          \
  X(kAnd, "and", 2, kInteger)                                                         \
  X(kOr, "or", 2, kInteger)                                                           \
  X(kXor, "xor", 2, kInteger)                                                         \
  X(kNot, "not", 1, kInteger)                                                         \
  X(kShiftLeft, "shift_left", 2, kInteger)                                            \
  X(kShiftRight, "shift_right", 2, kInteger)                                          \
  X(kFloor, "floor", 1, kReal)                                                        \
  X(kCeil, "ceil", 1, kReal)                                                          \
  X(kRound, "round", 1, kReal)                                                        \
  X(kTrunc, "trunc", 1, kReal)                                                        \
  X(kCopysign, "copysign", 2, kReal)                                                  \
  X(kSqrt, "sqrt", 1, kReal)                                                          \
  X(kRsqrt, "rsqrt", 1, kReal)                                                        \
  X(kExp, "exp", 1, kReal)                                                            \
  X(kExpm1, "expm1", 1, kReal)                                                        \
  X(kLog, "log", 1, kReal)                                                            \
  X(kLog1p, "log1p", 1, kReal)                                                        \
  X(kLog2, "log2", 1, kReal)                                                          \
  X(kLog10, "log10", 1, kReal)                                                        \
  X(kSin, "sin", 1, kReal)                                                            \
  X(kCos, "cos", 1, kReal)                                                            \
  X(kTan, "tan", 1, kReal)                                                            \
  X(kAsin, "asin", 1, kReal)                                                          \
  X(kAcos, "acos", 1, kReal)                                                          \
  X(kAtan, "atan", 1, kReal)                                                          \
  X(kAtan2, "atan2", 2, kReal)                                                        \
  X(kHypot, "hypot", 2, kReal)                                                        \
  X(kSinh, "sinh", 1, kReal)                                                          \
  X(kCosh, "cosh", 1, kReal)                                                          \
  X(kTanh, "tanh", 1, kReal)                                                          \
  X(kAsinh, "asinh", 1, kReal)                                                        \
  X(kAcosh, "acosh", 1, kReal)                                                        \
  X(kAtanh, "atanh", 1, kReal)                                                        \
  X(kErf, "erf", 1, kReal)                                                            \
  X(kErfc, "erfc", 1, kReal)                                                          \
  X(kSigmoid, "sigmoid", 1, kReal)                                                    \
  X(kSilu, "silu", 1, kReal)                                                          \
  X(kGelu, "gelu", 1, kReal)                                                          \
  X(kGeluTanh, "gelu_tanh", 1, kReal)                                                 \
  X(kHardsigmoid, "hardsigmoid", 1, kReal)                                            \
  X(kHardswish, "hardswish", 1, kReal)                                                \
  X(kQuantize, "quantize", 3, kAny)     /* x, reciprocal of the scale, zero point. */ \
  X(kDequantize, "dequantize", 3, kAny) /* q, scale, zero point. */

enum class ScalarOp : uint8_t {
#define RUSHLIGHT_ENUMERATOR(id, name, arity, domain) id,
  RUSHLIGHT_SCALAR_OPS(RUSHLIGHT_ENUMERATOR)
#undef RUSHLIGHT_ENUMERATOR
};

struct ScalarOpInfo {
  std::string_view name;
  int arity;
  Domain domain;
};

inline constexpr std::array kScalarOps = {
#define RUSHLIGHT_INFO(id, name, arity, domain) ScalarOpInfo{name, arity, Domain::domain},
    RUSHLIGHT_SCALAR_OPS(RUSHLIGHT_INFO)
#undef RUSHLIGHT_INFO
};

constexpr const ScalarOpInfo& info_of(ScalarOp op) { return kScalarOps[static_cast<size_t>(op)]; }
constexpr bool is_comparison(ScalarOp op) { return op >= ScalarOp::kEq && op <= ScalarOp::kLe; }

/// One operation of an expression, as it is stored in a file.
///
/// Nothing is promoted: operands have the term's own dtype, except that a cast takes any, a
/// comparison gives bool from two equal dtypes, and the first operand of `where` is bool.
/// `quantize` gives int8 and `dequantize` takes it; all else in those two is float32
/// (format/quantization.h). Each result is rounded or wrapped to the term's dtype.
struct Term {
  ScalarOp op = ScalarOp::kInput;
  DType dtype = DType::kF32;
  std::array<uint8_t, 3> operands{};  ///< Positions of earlier terms; the unused ones are 0.
  std::array<uint8_t, 3> padding{};
  Scalar immediate;

  bool operator==(const Term&) const = default;
};
static_assert(sizeof(Term) == 16);

/// Terms in order of evaluation; the last is the result. As an epilogue, input 0 is the kernel's
/// own result, every input is of its shape, and an empty expression changes nothing.
using ExpressionView = std::span<const Term>;

inline constexpr int kMaxTerms = 48;
inline constexpr int kMaxExpressionInputs = 8;

/// The number of the last input that the terms read, or 0 if they read none.
size_t highest_input(ExpressionView terms);

/// Whether the terms follow the rules above, and read only these inputs and this many sizes.
bool is_well_formed(ExpressionView terms, std::span<const DType> inputs, size_t size_count);

}  // namespace rushlight
