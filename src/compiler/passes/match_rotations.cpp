// Rotary embeddings are written x * cos + cat(-second half, first half) * sin. With the halves as a
// dimension of their own, the swap is a view, and the whole is one loop.
#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// x, if `part` is the first (0) or second (1) half of its last dimension.
Value whole_of_half(Value part, int half) {
  const Node* cut = part ? part.made_by(kSlice) : nullptr;
  if (cut == nullptr) return {};
  const Value x = cut->inputs[0];
  const bool matches = cut->dim() == x.rank() - 1 && cut->get<SymInt>("step") == 1 &&
                       x.size(-1) == part.size(-1) * 2 &&
                       cut->get<SymInt>("start") == part.size(-1) * half;
  return matches ? x : Value();
}

// x, if `turned` is cat(-second half of x, first half of x).
Value rotate_half_operand(Value turned) {
  const Node* join = turned.made_by(kConcat);
  if (join == nullptr || join->inputs.size() != 2 || join->dim() != turned.rank() - 1) return {};
  const Value x = whole_of_half(join->inputs[1], 0);
  return x == whole_of_half(unary_operand(join->inputs[0], ScalarOp::kNeg), 1) ? x : Value();
}

std::vector<Value> tensor_operands(const std::vector<Leaf>& leaves) {
  if (leaves.empty() || !leaves[0].tensor || !leaves[1].tensor) return {};
  return {leaves[0].tensor, leaves[1].tensor};
}

Value in_halves(Value x) {
  return reshape(x, joined(part_of(x.shape(), 0, x.rank() - 1), {2, floor_div(x.size(-1), 2)}));
}

Value rotation(const Site& site) {
  const Values terms = tensor_operands(operands_of(&site.node, ScalarOp::kAdd));
  if (terms.empty() || terms[0].rank() >= 8) return {};
  const Values straight = tensor_operands(operands_of(terms[0], ScalarOp::kMul));
  const Values crossed = tensor_operands(operands_of(terms[1], ScalarOp::kMul));
  if (straight.empty() || crossed.empty() || !site.is_used_once(crossed[0])) return {};
  const Value x = straight[0];
  const Value sines = unexpanded(crossed[1]);
  if (rotate_half_operand(crossed[0]) != x || !is_float(x.dtype()) || sines.size(-1) != x.size(-1))
    return {};
  const Value halves = in_halves(x);
  const int dim = x.rank() - 1;
  const Value signs = along(cast(iota(site.graph, 2) * 2 - 1, x.dtype()), dim, dim + 2);
  return reshape(halves * in_halves(straight[1]) + flip(halves, dim) * (in_halves(sines) * signs),
                 x.shape());
}

}  // namespace

GraphPtr match_rotations(const Graph& graph) { return rewrite(graph, rotation); }

}  // namespace rushlight
