#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/normalization.h"
#include "compiler/passes/match.h"
#include "compiler/passes/match_gelu.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

using enum ScalarOp;

// `root` is what x is divided by, before its square root: mean(x * x) + epsilon.
Value norm_of(Value x, Value root) {
  const auto [mean, epsilon] = with_literal(root, kAdd);
  const std::vector<Leaf> squared = operands_of(reduced_rows(mean, Combiner::kMean), kMul);
  if (!x || squared.empty() || squared[0].tensor != x || squared[1].tensor != x) return {};
  const std::vector<Leaf> centred = operands_of(x, kSub);
  const Value original = centred.empty() ? Value() : centred[0].tensor;
  const bool is_centred = original && reduced_rows(centred[1].tensor, Combiner::kMean) == original;
  return is_centred ? layer_norm(original, {}, {}, epsilon) : rms_norm(x, {}, epsilon);
}

// x, if `gate` is clamp(x + 3, 0, 6).
Value behind_hard_gate(Value gate) {
  const std::vector<Leaf> clamp = operands_of(gate, kClamp);
  if (clamp.empty() || clamp[1].literal != 0.0 || clamp[2].literal != 6.0) return {};
  return with_literal(clamp[0].tensor, kAdd).when(3);
}

// Tries `pattern(a, b)` with the operands of a product in both orders.
Value either_order(const std::vector<Leaf>& product, Value (*pattern)(Value, Value)) {
  if (product.empty() || !product[0].tensor || !product[1].tensor) return {};
  const Value found = pattern(product[0].tensor, product[1].tensor);
  return found ? found : pattern(product[1].tensor, product[0].tensor);
}

Value gated_product(Value x, Value gate) {
  if (unary_operand(gate, kSigmoid) == x) return apply(kSilu, {x});
  if (unary_operand(gate, kHardsigmoid) == x) return apply(kHardswish, {x});
  return norm_of(x, unary_operand(unexpanded(gate), kRsqrt));
}

Value sixth_of(Value x) {
  if (const Value inner = behind_hard_gate(x)) return apply(kHardsigmoid, {inner});
  return either_order(operands_of(x, kMul), [](Value inner, Value gate) {
    return behind_hard_gate(gate) == inner ? apply(kHardswish, {inner}) : Value();
  });
}

Value match(const Site& site) {
  const Node* node = &site.node;
  if (const Value found = either_order(operands_of(node, kMul), gated_product)) return found;
  if (const Value found = match_gelu(*node)) return found;
  if (const Value x = with_literal(node, kDiv).when(6)) return sixth_of(x);
  if (const std::vector<Leaf> quotient = operands_of(node, kDiv); !quotient.empty()) {
    return norm_of(quotient[0].tensor, unary_operand(unexpanded(quotient[1].tensor), kSqrt));
  }
  const WithLiteral high = with_literal(node, kMinimum);
  const WithLiteral low = with_literal(high.tensor, kMaximum);
  return low.tensor ? apply(kClamp, {low.tensor, low.literal, high.literal}) : Value();
}

}  // namespace

GraphPtr match_composites(const Graph& graph) { return rewrite(graph, match); }

}  // namespace rushlight
