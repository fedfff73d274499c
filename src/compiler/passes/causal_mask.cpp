#include "compiler/passes/causal_mask.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/ops/elementwise.h"

namespace rushlight {
namespace {

// An integer tensor that is an affine function of its indices.
struct AffineIndex {
  SymInt first;
  Shape coefficients;

  bool operator==(const AffineIndex&) const = default;
};
using MaybeAffine = std::optional<AffineIndex>;

// A tensor that holds one number where `test` is at least 0, and another elsewhere. With no test it
// holds the same number throughout.
struct TwoSided {
  MaybeAffine test;
  std::array<double, 2> sides;
};
using MaybeTwoSided = std::optional<TwoSided>;

// Masks are a few nodes deep. The limit keeps the search from following a whole network.
constexpr int kMaxDepth = 14;

MaybeAffine affine_of(Value x, int depth);
MaybeTwoSided two_sided(Value x, int depth);

double as_number(Scalar value, DType dtype) { return convert(value, dtype, DType::kF64).real(); }

bool is_small(int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; }

// a + factor * b + constant.
MaybeAffine sum_of(MaybeAffine a, const MaybeAffine& b, int factor, int constant = 0) {
  if (!a || !b) return std::nullopt;
  a->first = a->first + b->first * factor + constant;
  for (size_t dim = 0; dim < a->coefficients.size(); ++dim)
    a->coefficients[dim] = a->coefficients[dim] + b->coefficients[dim] * factor;
  return a;
}

MaybeAffine affine_of_term(const Node& map, const Term& term, int depth) {
  if (term.dtype != DType::kI64 || depth == 0) return std::nullopt;
  const auto operand = [&](int i) {
    return affine_of_term(map, map.get<Expression>("expression")[term.operands[i]], depth - 1);
  };
  const Shape flat(map.outputs[0].rank());
  switch (term.op) {
    case ScalarOp::kInput: return affine_of(map.inputs[term.immediate.integer()], depth);
    case ScalarOp::kSize:
      return AffineIndex{map.get<Shape>("sizes")[term.immediate.integer()], flat};
    case ScalarOp::kConstant:
      if (!is_small(term.immediate.integer())) return std::nullopt;
      return AffineIndex{term.immediate.integer(), flat};
    case ScalarOp::kAdd: return sum_of(operand(0), operand(1), 1);
    case ScalarOp::kSub: return sum_of(operand(0), operand(1), -1);
    default: return std::nullopt;
  }
}

// Positions that have been folded: one line of evenly spaced integers, broadcast.
MaybeAffine affine_of_constant(const ConstantPtr& whole) {
  if (whole->dtype() != DType::kI64 || whole->byte_count() == 0) return std::nullopt;
  const ConstantPtr line = without_broadcast(whole);
  const std::vector<int64_t>& shape = line->shape();
  if (std::ranges::count(shape, 1) + 1 < std::ssize(shape)) return std::nullopt;
  const std::vector<int64_t> elements = elements_of<int64_t>(*line);
  if (!std::ranges::all_of(elements, is_small)) return std::nullopt;
  const int64_t step = elements.size() > 1 ? elements[1] - elements[0] : 0;
  for (size_t i = 1; i < elements.size(); ++i) {
    if (elements[i] - elements[i - 1] != step) return std::nullopt;
  }
  AffineIndex affine = {elements[0], {}};
  for (const int64_t size : shape) affine.coefficients.emplace_back(size == 1 ? 0 : step);
  return affine;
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

bool is_plain_view(const Node& node) {
  return node.is(kReshape) || node.is(kExpand) || node.is(kSlice) || node.is(kPermute);
}

MaybeAffine viewed_affine(const Node& view, AffineIndex affine) {
  const Value source = view.inputs[0];
  if (view.is(kReshape)) return reshaped_affine(affine, source.shape(), view.outputs[0].shape());
  if (view.is(kPermute))
    return AffineIndex{affine.first, permuted(affine.coefficients, view.dims("order"))};
  if (view.is(kSlice)) {
    SymInt& coefficient = affine.coefficients[view.dim()];
    affine.first = affine.first + coefficient * view.get<SymInt>("start");
    coefficient = coefficient * view.get<SymInt>("step");
    return affine;
  }
  for (int dim = 0; dim < source.rank(); ++dim) {
    if (source.size(dim) == 1) affine.coefficients[dim] = 0;
  }
  return affine;
}

MaybeAffine affine_of(Value x, int depth) {
  const Node* node = x.node();
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->is(kIota)) return AffineIndex{0, {1}};
  if (node->is(kConstant)) return affine_of_constant(constant_of(x));
  if (node->is(kMap))
    return affine_of_term(*node, node->get<Expression>("expression").back(), depth);
  const MaybeAffine affine =
      is_plain_view(*node) ? affine_of(node->inputs[0], depth - 1) : std::nullopt;
  return affine ? viewed_affine(*node, *affine) : std::nullopt;
}

// A stored matrix, perhaps broadcast, with one number up to a diagonal and another above it.
MaybeTwoSided two_sided_constant(const ConstantPtr& whole) {
  if (whole->byte_count() == 0) return std::nullopt;
  if (const std::optional<Scalar> only = uniform_value(*whole)) {
    const double number = as_number(*only, whole->dtype());
    return TwoSided{{}, {number, number}};
  }
  const ConstantPtr matrix = without_broadcast(whole);
  const std::vector<int64_t>& shape = matrix->shape();
  const size_t rank = shape.size();
  if (rank < 2 || std::count(shape.begin(), shape.end() - 2, 1) + 2 != std::ssize(shape) ||
      shape[rank - 2] == 1 || shape[rank - 1] == 1) {
    return std::nullopt;
  }
  const int64_t rows = shape[rank - 2];
  const int64_t columns = shape[rank - 1];
  const SharedTensor tensor = matrix->read();
  const TensorView& view = tensor.view;
  const auto at = [&](int64_t row, int64_t column) {
    return load(view, row * view.strides[rank - 2] + column * view.strides[rank - 1]);
  };
  const Scalar below = at(rows - 1, 0);
  const Scalar above = at(0, columns - 1);
  if (below == above) return std::nullopt;
  int64_t offset = 1 - rows;
  while (at(std::max<int64_t>(-offset - 1, 0), std::max<int64_t>(offset + 1, 0)) == below) ++offset;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      if (at(row, column) != (column <= row + offset ? below : above)) return std::nullopt;
    }
  }
  return TwoSided{AffineIndex{offset, joined(Shape(rank - 2), {1, -1})},
                  {as_number(below, view.dtype), as_number(above, view.dtype)}};
}

// The ops from which masks are made, on numbers. None for any other.
std::optional<double> mask_arithmetic(const Term& term, const std::array<double, 3>& x) {
  const bool is_bool = term.dtype == DType::kBool;
  switch (term.op) {
    case ScalarOp::kCast: return x[0];
    case ScalarOp::kWhere: return x[0] != 0 ? x[1] : x[2];
    case ScalarOp::kEq: return x[0] == x[1];
    case ScalarOp::kNe: return x[0] != x[1];
    case ScalarOp::kLt: return x[0] < x[1];
    case ScalarOp::kLe: return x[0] <= x[1];
    case ScalarOp::kAdd: return x[0] + x[1];
    case ScalarOp::kSub: return x[0] - x[1];
    case ScalarOp::kMul: return x[0] * x[1];
    case ScalarOp::kNeg: return -x[0];
    case ScalarOp::kLog: return std::log(x[0]);
    case ScalarOp::kNot: return is_bool ? std::optional<double>(x[0] == 0) : std::nullopt;
    case ScalarOp::kAnd: return is_bool ? std::optional(x[0] * x[1]) : std::nullopt;
    case ScalarOp::kOr: return is_bool ? std::optional(x[0] + x[1]) : std::nullopt;
    default: return std::nullopt;
  }
}

MaybeTwoSided two_sided_term(const Node& map, const Term& term, int depth) {
  if (depth == 0 || term.op == ScalarOp::kSize) return std::nullopt;
  if (term.op == ScalarOp::kInput) return two_sided(map.inputs[term.immediate.integer()], depth);
  if (term.op == ScalarOp::kConstant) {
    const double number = as_number(term.immediate, term.dtype);
    return TwoSided{{}, {number, number}};
  }
  const auto& terms = map.get<Expression>("expression");
  if (term.op == ScalarOp::kLe || term.op == ScalarOp::kLt) {
    const auto side = [&](int i) {
      return affine_of_term(map, terms[term.operands[i]], depth - 1);
    };
    if (MaybeAffine test = sum_of(side(1), side(0), -1, term.op == ScalarOp::kLt ? -1 : 0))
      return TwoSided{std::move(test), {1, 0}};
  }
  TwoSided result = {};
  std::array<std::array<double, 3>, 2> operands = {};
  for (int i = 0; i < info_of(term.op).arity; ++i) {
    const MaybeTwoSided operand = two_sided_term(map, terms[term.operands[i]], depth - 1);
    if (!operand || (operand->test && result.test && operand->test != result.test))
      return std::nullopt;
    if (operand->test) result.test = operand->test;
    for (const int side : {0, 1}) operands[side][i] = operand->sides[side];
  }
  for (const int side : {0, 1}) {
    const std::optional<double> number = mask_arithmetic(term, operands[side]);
    if (!number) return std::nullopt;
    result.sides[side] =
        as_number(convert(Scalar::of_real(*number), DType::kF64, term.dtype), term.dtype);
  }
  return result;
}

MaybeTwoSided two_sided(Value x, int depth) {
  const Node* node = x.node();
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->is(kConstant)) return two_sided_constant(constant_of(x));
  if (node->is(kMap))
    return two_sided_term(*node, node->get<Expression>("expression").back(), depth);
  MaybeTwoSided source =
      is_plain_view(*node) ? two_sided(node->inputs[0], depth - 1) : std::nullopt;
  if (!source || !source->test) return source;
  source->test = viewed_affine(*node, *source->test);
  return source->test ? source : std::nullopt;
}

}  // namespace

std::optional<CausalMask> as_causal_mask(Value mask) {
  // Beside any score that is not itself of this size, such a one has a weight of exactly 0.
  constexpr double kHiddenScore = -1e9;
  const MaybeTwoSided found = mask.rank() >= 2 ? two_sided(mask, kMaxDepth) : std::nullopt;
  if (!found || !found->test) return std::nullopt;
  const bool is_bool = mask.dtype() == DType::kBool;
  const double to_show = is_bool ? 1 : 0;
  const bool is_inverted = found->sides[0] != to_show;
  const double hidden = found->sides[is_inverted ? 0 : 1];
  const bool hides = is_bool ? hidden == 0 : hidden <= kHiddenScore;
  if (!hides || found->sides[is_inverted ? 1 : 0] != to_show) return std::nullopt;

  const int sign = is_inverted ? -1 : 1;
  const Shape wanted = joined(Shape(mask.rank() - 2), {sign, -sign});
  for (int dim = 0; dim < mask.rank(); ++dim) {
    if (mask.size(dim) != 1 && found->test->coefficients[dim] != wanted[dim]) return std::nullopt;
  }
  CausalMask causal = {is_inverted ? -found->test->first - 1 : found->test->first,
                       !is_bool && std::isfinite(hidden)};
  if (causal.is_finite && causal.offset.range().min < 0) return std::nullopt;
  return causal;
}

}  // namespace rushlight
