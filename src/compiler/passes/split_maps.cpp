#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// Keeps a search along a long chain of views from making the pass quadratic.
constexpr int kMaxViewsToBroadcast = 4;

Value compact(Value x, int budget = kMaxViewsToBroadcast) {
  if (const ConstantPtr known = constant_of(x)) {
    const ConstantPtr small = without_broadcast(known);
    return small->shape() == known->shape() ? x : constant(x.graph(), small);
  }
  const Node* node = x.node();
  if (node == nullptr || budget == 0) return x;
  if (node->is(kExpand)) return compact(node->inputs[0], budget - 1);
  if (!node->is(kPermute)) return x;
  const Value inner = compact(node->inputs[0], budget - 1);
  return inner == node->inputs[0] ? x : permute(inner, node->dims("order"));
}

// `values` has a tensor for each earlier term that is not a literal.
Value one_op(const Node& node, const Term& term, const Values& values, const Shape& whole,
             Graph& graph) {
  const auto& terms = node.get<Expression>("expression");
  const auto operands = std::span(term.operands).first(info_of(term.op).arity);
  Shape shape(whole.size(), 1);
  for (const uint8_t operand : operands) {
    for (int dim = 0; values[operand] && dim < values[operand].rank(); ++dim) {
      if (values[operand].size(dim) != 1) shape[dim] = whole[dim];
    }
  }
  ExpressionBuilder builder;
  std::vector<int> leaves;
  for (const uint8_t operand : operands) {
    leaves.push_back(values[operand]
                         ? builder.input(expand(values[operand], shape))
                         : builder.literal(terms[operand].dtype, terms[operand].immediate));
  }
  return map(graph, builder.finish(builder.apply(term.op, term.dtype, leaves)), shape);
}

Value split(const Site& site) {
  const Node& node = site.node;
  if (!node.is(kMap)) return {};
  const Shape shape = node.inputs.empty() ? Shape() : node.inputs[0].shape();
  Values values;
  for (const Term& term : node.get<Expression>("expression")) {
    if (term.op == ScalarOp::kConstant) {
      values.emplace_back();
    } else if (term.op == ScalarOp::kInput) {
      values.push_back(compact(node.inputs[term.immediate.integer()]));
    } else if (term.op == ScalarOp::kSize) {
      const SymInt& size = node.get<Shape>("sizes")[term.immediate.integer()];
      values.push_back(full(site.graph, DType::kI64, Shape(shape.size(), 1), size));
    } else {
      values.push_back(one_op(node, term, values, shape, site.graph));
    }
  }
  return values.back() ? expand(values.back(), shape) : Value();
}

Value spell_out_function(const Site& site) {
  using enum ScalarOp;
  const auto operand = [&](ScalarOp op, size_t index) -> Value {
    const std::vector<Leaf> leaves = operands_of(&site.node, op);
    if (leaves.empty()) return {};
    const Value other = site.node.inputs[0];
    return leaves[index].tensor ? leaves[index].tensor
                                : full(site.graph, other.dtype(), {}, *leaves[index].literal);
  };
  if (const Value x = operand(kSilu, 0)) return x * apply(kSigmoid, {x});
  if (const Value x = operand(kHardsigmoid, 0)) return apply(kClamp, {x + 3, 0, 6}) / 6;
  if (const Value x = operand(kHypot, 0)) {
    // In float64 no square of a float32 overflows.
    const Value a = cast(x, DType::kF64);
    const Value b = cast(operand(kHypot, 1), DType::kF64);
    return cast(sqrt(a * a + b * b), x.dtype());
  }
  return {};
}

}  // namespace

Value unbroadcast(Value x) { return compact(x); }
GraphPtr split_maps(const Graph& graph) { return rewrite(graph, split); }
GraphPtr spell_out_functions(const Graph& graph) { return rewrite(graph, spell_out_function); }

}  // namespace rushlight
