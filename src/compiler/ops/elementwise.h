// Elementwise work is one op, `map`, that evaluates a scalar expression.
#pragma once

#include <variant>

#include "compiler/ops/expression_builder.h"
#include "compiler/ops/views.h"

namespace rushlight {

extern const OpDef kMap;
extern const OpDef kIota;

/// A tensor, or a number that takes on the dtype of the tensors beside it.
class Operand {
 public:
  Operand(Value tensor) : value_(tensor) {}
  Operand(double number) : value_(number) {}
  Operand(const SymInt& number) : value_(number) {}
  Operand(std::integral auto number) : value_(SymInt(number)) {}

  /// Null for a number.
  const Value* tensor() const { return std::get_if<Value>(&value_); }
  /// Adds the number to an expression.
  int number_in(ExpressionBuilder& builder, DType dtype) const;

 private:
  std::variant<Value, double, SymInt> value_;
};

/// The result of `expression` over `shape`, which its inputs have.
Value map(Graph& graph, const BoundExpression& expression, const Shape& shape);

/// One scalar op, with broadcasting. The tensors must be of one dtype: nothing is promoted.
/// Half-width floats are computed in float32 and rounded back.
Value apply(ScalarOp op, std::vector<Operand> operands);
Value cast(Value x, DType dtype);
/// `number` broadcast to `shape`.
Value full(Graph& graph, DType dtype, const Shape& shape, const Operand& number);
Value iota(Graph& graph, const SymInt& length);

/// float32 for the half-width floats, in which no kernel computes; otherwise `dtype`.
constexpr DType compute_dtype(DType dtype) {
  return dtype == DType::kF16 || dtype == DType::kBF16 ? DType::kF32 : dtype;
}
inline Value widened(Value x) { return cast(x, compute_dtype(x.dtype())); }

// Shorthand, so that definitions read as formulas. One operand at least must be a tensor.
template <class A, class B>
concept TensorOperands = std::same_as<A, Value> || std::same_as<B, Value>;

#define RUSHLIGHT_BINARY(name, op)      \
  template <class A, class B>           \
    requires TensorOperands<A, B>       \
  Value name(const A& a, const B& b) {  \
    return apply(ScalarOp::op, {a, b}); \
  }
RUSHLIGHT_BINARY(operator+, kAdd)
RUSHLIGHT_BINARY(operator-, kSub)
RUSHLIGHT_BINARY(operator*, kMul)
RUSHLIGHT_BINARY(operator/, kDiv)
RUSHLIGHT_BINARY(operator&, kAnd)
RUSHLIGHT_BINARY(operator|, kOr)
RUSHLIGHT_BINARY(eq, kEq)
RUSHLIGHT_BINARY(ne, kNe)
RUSHLIGHT_BINARY(lt, kLt)
RUSHLIGHT_BINARY(le, kLe)
RUSHLIGHT_BINARY(minimum, kMinimum)
RUSHLIGHT_BINARY(maximum, kMaximum)
#undef RUSHLIGHT_BINARY

inline Value operator-(Value x) { return apply(ScalarOp::kNeg, {x}); }
inline Value operator~(Value x) { return apply(ScalarOp::kNot, {x}); }
inline Value exp(Value x) { return apply(ScalarOp::kExp, {x}); }
inline Value log(Value x) { return apply(ScalarOp::kLog, {x}); }
inline Value abs(Value x) { return apply(ScalarOp::kAbs, {x}); }
inline Value sqrt(Value x) { return apply(ScalarOp::kSqrt, {x}); }
inline Value rsqrt(Value x) { return apply(ScalarOp::kRsqrt, {x}); }
inline Value where(Value condition, const Operand& if_true, const Operand& if_false) {
  return apply(ScalarOp::kWhere, {condition, if_true, if_false});
}

}  // namespace rushlight
