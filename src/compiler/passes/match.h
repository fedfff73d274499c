// Helpers for finding patterns in a graph whose maps have not been fused yet. Each takes a null
// value and then finds nothing, so that a pattern reads as one nested expression.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace rushlight {

/// The graph's nodes in order, each followed by the nodes of its regions.
std::vector<std::reference_wrapper<const Node>> all_nodes(const Graph& graph);

/// An operand of a scalar op: a tensor, or else a float literal.
struct Leaf {
  Value tensor;
  std::optional<double> literal;
};

/// The operands, if `node` is a map that applies `op` and nothing else. Otherwise empty.
std::vector<Leaf> operands_of(const Node* node, ScalarOp op);
std::vector<Leaf> operands_of(Value x, ScalarOp op);

/// y, if x is op(y).
Value unary_operand(Value x, ScalarOp op);

/// x as `tensor op literal`; for an add or a multiply, in either order.
struct WithLiteral {
  Value tensor;
  double literal = 0;

  /// The tensor, if the literal is `wanted`.
  Value when(double wanted) const { return literal == wanted ? tensor : Value(); }
};
WithLiteral with_literal(const Node* node, ScalarOp op);
WithLiteral with_literal(Value x, ScalarOp op);

/// The operand of `x` if that is an `expand`, or else `x`.
Value unexpanded(Value x);

/// y, if x is the reduction of y's last dimension, broadcast or not.
Value reduced_rows(Value x, Combiner combiner);

}  // namespace rushlight
