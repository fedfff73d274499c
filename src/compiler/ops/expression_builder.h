// Puts scalar expressions together: for single ops, for fused loops and for epilogues.
#pragma once

#include <initializer_list>
#include <span>

#include "compiler/ir/graph.h"

namespace rushlight {

/// An expression with the tensors and sizes that its leaves stand for.
struct BoundExpression {
  Expression terms;
  Values inputs;
  Shape sizes;

  /// Whether one kernel call can hold it.
  bool fits() const;
};

/// Each method returns the position of a term. Equal terms are merged.
class ExpressionBuilder {
 public:
  /// The elements of `x`. A broadcast scalar becomes part of the expression, not an input.
  int element(Value x);
  /// The elements of `x`, as an input whatever it is.
  int input(Value x);
  int literal(DType dtype, Scalar value);
  int size(const SymInt& value);
  int apply(ScalarOp op, DType dtype, std::span<const int> operands);
  int cast(int term, DType dtype);
  /// Copies in another expression, with its input i replaced by the term `leaves[i]`.
  int splice(ExpressionView terms, std::span<const int> leaves, const Shape& sizes);

  /// The expression for `root`, less the terms that it does not need. The first `kept_inputs`
  /// inputs keep their places even if they are not read.
  BoundExpression finish(int root, size_t kept_inputs = 0) const;

 private:
  // Unlike a Term's, its operands may exceed a byte: only the finished expression has to fit.
  struct Draft {
    ScalarOp op;
    DType dtype;
    std::array<int, 3> operands;
    Scalar immediate;

    bool operator==(const Draft&) const = default;
  };

  int add(const Draft& term);

  std::vector<Draft> terms_;
  Values inputs_;
  Shape sizes_;
};

}  // namespace rushlight
