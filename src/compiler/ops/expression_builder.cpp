#include "compiler/ops/expression_builder.h"

#include <algorithm>
#include <numeric>

#include "compiler/ops/elementwise.h"
#include "runtime/reference/scalar_ops.h"
#include "support/lists.h"

namespace rushlight {
namespace {

// A convolution's own integers and these must fit in one call.
constexpr size_t kMaxSizes = 8;
// Keeps the search for a broadcast scalar from making a long chain of views quadratic.
constexpr int kMaxViewsToScalar = 8;

Value behind_views(Value x) {
  for (int i = 0; i < kMaxViewsToScalar && x.node() != nullptr && x.node()->op->view; ++i) {
    x = x.node()->inputs[0];
  }
  return x;
}

// The result, if every operand is a literal.
template <class Draft>
std::optional<Scalar> value_of(const Draft& term, const std::vector<Draft>& earlier) {
  Expression terms;
  for (const int operand : std::span(term.operands).first(info_of(term.op).arity)) {
    const Draft& leaf = earlier[operand];
    if (leaf.op != ScalarOp::kConstant) return std::nullopt;
    terms.push_back({.op = leaf.op, .dtype = leaf.dtype, .immediate = leaf.immediate});
  }
  Term root = {.op = term.op, .dtype = term.dtype};
  std::iota(root.operands.begin(), root.operands.begin() + std::ssize(terms), 0);
  terms.push_back(root);
  return is_well_formed(terms, {}, 0) ? reference::evaluate(terms, {}, {}) : std::nullopt;
}

}  // namespace

bool BoundExpression::fits() const {
  return terms.size() <= kMaxTerms && inputs.size() <= kMaxExpressionInputs &&
         sizes.size() <= kMaxSizes;
}

int ExpressionBuilder::add(const Draft& term) { return position_in(terms_, term); }

int ExpressionBuilder::element(Value x) {
  const Value origin = behind_views(x);
  if (const ConstantPtr value = constant_of(origin)) {
    if (const std::optional<Scalar> uniform = uniform_value(*value)) {
      return literal(x.dtype(), *uniform);
    }
  }
  // Small enough that any one op on three such scalars still fits.
  const Node* scalar = origin.made_by(kMap);
  if (scalar != nullptr && scalar->inputs.empty() && scalar->get<Shape>("sizes").size() <= 2 &&
      scalar->get<Expression>("expression").size() <= kMaxTerms / 4) {
    return splice(scalar->get<Expression>("expression"), {}, scalar->get<Shape>("sizes"));
  }
  return input(x);
}

int ExpressionBuilder::input(Value x) {
  return add({ScalarOp::kInput, x.dtype(), {}, Scalar::of_integer(position_in(inputs_, x))});
}

int ExpressionBuilder::literal(DType dtype, Scalar value) {
  return add({ScalarOp::kConstant, dtype, {}, value});
}

int ExpressionBuilder::size(const SymInt& value) {
  if (value.is_constant()) return literal(DType::kI64, Scalar::of_integer(value.value()));
  return add({ScalarOp::kSize, DType::kI64, {}, Scalar::of_integer(position_in(sizes_, value))});
}

int ExpressionBuilder::apply(ScalarOp op, DType dtype, std::span<const int> operands) {
  if (op == ScalarOp::kCast) return cast(operands[0], dtype);
  Draft term = {op, dtype, {}, {}};
  std::ranges::copy(operands, term.operands.begin());
  const std::optional<Scalar> known = value_of(term, terms_);
  return known ? literal(dtype, *known) : add(term);
}

int ExpressionBuilder::cast(int term, DType dtype) {
  const Draft from = terms_[term];
  if (from.dtype == dtype) return term;
  if (from.op == ScalarOp::kConstant)
    return literal(dtype, convert(from.immediate, from.dtype, dtype));
  return add({ScalarOp::kCast, dtype, {term}, {}});
}

int ExpressionBuilder::splice(ExpressionView terms, std::span<const int> leaves,
                              const Shape& sizes) {
  std::vector<int> positions;
  for (const Term& term : terms) {
    std::vector<int> operands(info_of(term.op).arity);
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = positions[term.operands[i]];
    switch (term.op) {
      case ScalarOp::kInput: positions.push_back(leaves[term.immediate.integer()]); break;
      case ScalarOp::kSize: positions.push_back(size(sizes[term.immediate.integer()])); break;
      case ScalarOp::kConstant: positions.push_back(literal(term.dtype, term.immediate)); break;
      default: positions.push_back(apply(term.op, term.dtype, operands));
    }
  }
  return positions.back();
}

BoundExpression ExpressionBuilder::finish(int root, size_t kept_inputs) const {
  std::vector<bool> needed(root + 1);
  needed[root] = true;
  for (int i = root; i >= 0; --i) {
    for (int k = 0; needed[i] && k < info_of(terms_[i].op).arity; ++k) {
      needed[terms_[i].operands[k]] = true;
    }
  }

  BoundExpression result;
  result.inputs.assign(inputs_.begin(), inputs_.begin() + static_cast<ptrdiff_t>(kept_inputs));
  std::vector<size_t> positions(root + 1);
  for (int i = 0; i <= root; ++i) {
    if (!needed[i]) continue;
    const Draft& draft = terms_[i];
    positions[i] = result.terms.size();
    Term term = {.op = draft.op, .dtype = draft.dtype, .immediate = draft.immediate};
    for (int k = 0; k < info_of(draft.op).arity; ++k) {
      term.operands[k] = static_cast<uint8_t>(positions[draft.operands[k]]);
    }
    const int64_t slot = draft.immediate.integer();
    if (draft.op == ScalarOp::kInput) {
      term.immediate = Scalar::of_integer(position_in(result.inputs, inputs_[slot]));
    } else if (draft.op == ScalarOp::kSize) {
      term.immediate = Scalar::of_integer(position_in(result.sizes, sizes_[slot]));
    }
    result.terms.push_back(term);
  }
  return result;
}

}  // namespace rushlight
