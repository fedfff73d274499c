#include "compiler/ops/elementwise.h"
#include "compiler/passes/match.h"

namespace rushlight {
namespace {

// Integers that are linear in their own indices. A bool tensor is true where its ramp is >= 0.
struct Ramp {
  SymInt first;
  Shape steps;
};
using MaybeRamp = std::optional<Ramp>;

// Masks are a few nodes deep. The limit keeps the search from following a whole network.
constexpr int kMaxDepth = 10;

MaybeRamp ramp_of(Value x, int depth);

// a + factor * b + constant.
MaybeRamp sum_of(MaybeRamp a, const MaybeRamp& b, int factor, int constant = 0) {
  if (!a || !b) return std::nullopt;
  a->first = a->first + b->first * factor + constant;
  for (size_t dim = 0; dim < a->steps.size(); ++dim)
    a->steps[dim] = a->steps[dim] + b->steps[dim] * factor;
  return a;
}

MaybeRamp ramp_of_term(const Node& map, const Term& term, int depth) {
  const auto& terms = map.get<Expression>("expression");
  const auto operand = [&](int i) -> MaybeRamp {
    const Term& source = terms[term.operands[i]];
    if (source.dtype != DType::kI64 || depth == 0) return std::nullopt;
    return ramp_of_term(map, source, depth - 1);
  };
  const Shape flat(map.outputs[0].rank());
  switch (term.op) {
    case ScalarOp::kInput: return ramp_of(map.inputs[term.immediate.integer()], depth);
    case ScalarOp::kSize: return Ramp{map.get<Shape>("sizes")[term.immediate.integer()], flat};
    case ScalarOp::kConstant:
      if (term.dtype != DType::kI64 || term.immediate.integer() > INT32_MAX ||
          term.immediate.integer() < INT32_MIN) {
        return std::nullopt;
      }
      return Ramp{term.immediate.integer(), flat};
    case ScalarOp::kAdd: return sum_of(operand(0), operand(1), 1);
    case ScalarOp::kSub: return sum_of(operand(0), operand(1), -1);
    case ScalarOp::kLe: return sum_of(operand(1), operand(0), -1);
    case ScalarOp::kLt: return sum_of(operand(1), operand(0), -1, -1);
    default: return std::nullopt;
  }
}

// Only a reshape that adds or drops dimensions of size 1.
MaybeRamp ramp_in_shape(const Ramp& ramp, const Shape& from, const Shape& to) {
  Ramp result = {ramp.first, Shape(to.size())};
  size_t source = 0;
  for (size_t dim = 0; dim < to.size(); ++dim) {
    if (to[dim] == 1) continue;
    while (source < from.size() && from[source] == 1) ++source;
    if (source == from.size() || from[source] != to[dim]) return std::nullopt;
    result.steps[dim] = ramp.steps[source++];
  }
  return result;
}

MaybeRamp ramp_of(Value x, int depth) {
  const Node* node = x.node();
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->is(kIota)) return Ramp{0, {1}};
  if (node->is(kMap)) return ramp_of_term(*node, node->get<Expression>("expression").back(), depth);
  if (!node->is(kReshape) && !node->is(kExpand) && !node->is(kSlice)) return std::nullopt;
  const Value source = node->inputs[0];
  MaybeRamp ramp = ramp_of(source, depth - 1);
  if (!ramp) return std::nullopt;
  if (node->is(kReshape)) return ramp_in_shape(*ramp, source.shape(), x.shape());
  if (node->is(kSlice)) {
    SymInt& step = ramp->steps[node->dim()];
    ramp->first = ramp->first + step * node->get<SymInt>("start");
    step = step * node->get<SymInt>("step");
    return ramp;
  }
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (source.size(dim) == 1) ramp->steps[dim] = 0;
  }
  return ramp;
}

}  // namespace

std::optional<SymInt> causal_offset_of(Value mask) {
  const MaybeRamp ramp = mask.dtype() == DType::kBool ? ramp_of(mask, kMaxDepth) : std::nullopt;
  if (!ramp) return std::nullopt;
  constexpr std::array kCausalSteps = {0, 0, 1, -1};
  for (int dim = 0; dim < mask.rank(); ++dim) {
    if (mask.size(dim) != 1 && ramp->steps[dim] != kCausalSteps[dim]) return std::nullopt;
  }
  return ramp->first;
}

}  // namespace rushlight
