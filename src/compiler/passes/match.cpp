#include "compiler/passes/match.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reductions.h"

namespace rushlight {

std::vector<std::reference_wrapper<const Node>> all_nodes(const Graph& graph) {
  std::vector<std::reference_wrapper<const Node>> nodes;
  for (const Node& node : graph.nodes()) {
    nodes.emplace_back(node);
    for (const GraphPtr& region : node.regions) {
      for (const Node& inner : all_nodes(*region)) nodes.emplace_back(inner);
    }
  }
  return nodes;
}

std::vector<Leaf> operands_of(const Node* node, ScalarOp op) {
  if (node == nullptr || !node->is(kMap)) return {};
  const auto& terms = node->get<Expression>("expression");
  if (terms.back().op != op) return {};
  std::vector<Leaf> leaves;
  for (const uint8_t position : std::span(terms.back().operands).first(info_of(op).arity)) {
    const Term& term = terms[position];
    if (term.op == ScalarOp::kInput) {
      leaves.push_back({node->inputs[term.immediate.integer()]});
    } else if (term.op == ScalarOp::kConstant && is_float(term.dtype)) {
      leaves.push_back({{}, term.immediate.real()});
    } else {
      return {};
    }
  }
  return leaves;
}

std::vector<Leaf> operands_of(Value x, ScalarOp op) {
  return operands_of(x ? x.node() : nullptr, op);
}

Value unary_operand(Value x, ScalarOp op) {
  const std::vector<Leaf> leaves = operands_of(x, op);
  return leaves.empty() ? Value() : leaves[0].tensor;
}

WithLiteral with_literal(const Node* node, ScalarOp op) {
  std::vector<Leaf> leaves = operands_of(node, op);
  if (leaves.size() != 2) return {};
  if (leaves[0].literal && (op == ScalarOp::kAdd || op == ScalarOp::kMul))
    std::swap(leaves[0], leaves[1]);
  return leaves[1].literal ? WithLiteral{leaves[0].tensor, *leaves[1].literal} : WithLiteral();
}

WithLiteral with_literal(Value x, ScalarOp op) { return with_literal(x ? x.node() : nullptr, op); }

Value unexpanded(Value x) { return x && x.made_by(kExpand) != nullptr ? x.node()->inputs[0] : x; }

Value reduced_rows(Value x, Combiner combiner) {
  const Node* reduction = x ? unexpanded(x).made_by(kReduce) : nullptr;
  if (reduction == nullptr || reduction->get<Combiner>("combiner") != combiner) return {};
  return reduction->dims("dims") == Dims{x.rank() - 1} ? reduction->inputs[0] : Value();
}

}  // namespace rushlight
