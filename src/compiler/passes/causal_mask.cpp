#include "compiler/ops/elementwise.h"
#include "compiler/passes/match.h"

namespace rushlight {
namespace {

// An integer tensor that is an affine function of its indices. For a bool tensor, true means >= 0.
struct AffineIndex {
  SymInt first;
  Shape coefficients;
};
using MaybeAffine = std::optional<AffineIndex>;

// Masks are a few nodes deep. The limit keeps the search from following a whole network.
constexpr int kMaxDepth = 10;

MaybeAffine affine_of(Value x, int depth);

// a + factor * b + constant.
MaybeAffine sum_of(MaybeAffine a, const MaybeAffine& b, int factor, int constant = 0) {
  if (!a || !b) return std::nullopt;
  a->first = a->first + b->first * factor + constant;
  for (size_t dim = 0; dim < a->coefficients.size(); ++dim)
    a->coefficients[dim] = a->coefficients[dim] + b->coefficients[dim] * factor;
  return a;
}

MaybeAffine affine_of_term(const Node& map, const Term& term, int depth) {
  const auto& terms = map.get<Expression>("expression");
  const auto operand = [&](int i) -> MaybeAffine {
    const Term& source = terms[term.operands[i]];
    if (source.dtype != DType::kI64 || depth == 0) return std::nullopt;
    return affine_of_term(map, source, depth - 1);
  };
  const Shape flat(map.outputs[0].rank());
  switch (term.op) {
    case ScalarOp::kInput: return affine_of(map.inputs[term.immediate.integer()], depth);
    case ScalarOp::kSize:
      return AffineIndex{map.get<Shape>("sizes")[term.immediate.integer()], flat};
    case ScalarOp::kConstant:
      if (term.dtype != DType::kI64 || term.immediate.integer() > INT32_MAX ||
          term.immediate.integer() < INT32_MIN) {
        return std::nullopt;
      }
      return AffineIndex{term.immediate.integer(), flat};
    case ScalarOp::kAdd: return sum_of(operand(0), operand(1), 1);
    case ScalarOp::kSub: return sum_of(operand(0), operand(1), -1);
    case ScalarOp::kLe: return sum_of(operand(1), operand(0), -1);
    case ScalarOp::kLt: return sum_of(operand(1), operand(0), -1, -1);
    default: return std::nullopt;
  }
}

// Only a reshape that adds or drops dimensions of size 1.
MaybeAffine reshaped_affine(const AffineIndex& affine, const Shape& from, const Shape& to) {
  AffineIndex result = {affine.first, Shape(to.size())};
  size_t source = 0;
  for (size_t dim = 0; dim < to.size(); ++dim) {
    if (to[dim] == 1) continue;
    while (source < from.size() && from[source] == 1) ++source;
    if (source == from.size() || from[source] != to[dim]) return std::nullopt;
    result.coefficients[dim] = affine.coefficients[source++];
  }
  return result;
}

MaybeAffine affine_of(Value x, int depth) {
  const Node* node = x.node();
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->is(kIota)) return AffineIndex{0, {1}};
  if (node->is(kMap))
    return affine_of_term(*node, node->get<Expression>("expression").back(), depth);
  if (!node->is(kReshape) && !node->is(kExpand) && !node->is(kSlice)) return std::nullopt;
  const Value source = node->inputs[0];
  MaybeAffine affine = affine_of(source, depth - 1);
  if (!affine) return std::nullopt;
  if (node->is(kReshape)) return reshaped_affine(*affine, source.shape(), x.shape());
  if (node->is(kSlice)) {
    SymInt& coefficient = affine->coefficients[node->dim()];
    affine->first = affine->first + coefficient * node->get<SymInt>("start");
    coefficient = coefficient * node->get<SymInt>("step");
    return affine;
  }
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (source.size(dim) == 1) affine->coefficients[dim] = 0;
  }
  return affine;
}

}  // namespace

std::optional<SymInt> causal_offset_of(Value mask) {
  const MaybeAffine affine =
      mask.dtype() == DType::kBool ? affine_of(mask, kMaxDepth) : std::nullopt;
  if (!affine) return std::nullopt;
  constexpr std::array kCausalCoefficients = {0, 0, 1, -1};
  for (int dim = 0; dim < mask.rank(); ++dim) {
    if (mask.size(dim) != 1 && affine->coefficients[dim] != kCausalCoefficients[dim])
      return std::nullopt;
  }
  return affine->first;
}

}  // namespace rushlight
