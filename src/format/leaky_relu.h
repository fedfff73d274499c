// Leaky ReLU and PReLU have no scalar op of their own. This finds them in an expression.
#pragma once

#include "format/expression.h"

namespace rushlight {

/// The slope, if `term` is `where(0 < x, x, x * slope)`, and otherwise null.
inline const Term* leaky_slope(ExpressionView terms, const Term& term) {
  if (term.op != ScalarOp::kWhere) return nullptr;
  const uint8_t x = term.operands[1];
  const Term& test = terms[term.operands[0]];
  const Term& zero = terms[test.operands[0]];
  const Term& product = terms[term.operands[2]];
  const bool is_leaky = test.op == ScalarOp::kLt && test.operands[1] == x &&
                        zero.op == ScalarOp::kConstant && zero.immediate.real() == 0 &&
                        product.op == ScalarOp::kMul && product.operands[0] == x;
  return is_leaky ? &terms[product.operands[1]] : nullptr;
}

}  // namespace rushlight
