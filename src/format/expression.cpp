#include "format/expression.h"

#include <algorithm>

namespace rushlight {
namespace {

bool contains(Domain domain, DType dtype) {
  const bool is_real = dtype == DType::kF32 || dtype == DType::kF64;
  switch (domain) {
    case Domain::kAny: return true;
    case Domain::kNumber: return is_real || !is_float(dtype);
    case Domain::kReal: return is_real;
    case Domain::kInteger: return !is_float(dtype);
  }
  return false;
}

bool has_valid_operands(const Term& term, ExpressionView earlier) {
  const ScalarOpInfo& info = info_of(term.op);
  for (int i = 0; i < 3; ++i) {
    if (term.operands[i] >= (i < info.arity ? earlier.size() : 1)) return false;
  }
  if (info.arity == 0 || term.op == ScalarOp::kCast) return true;
  if (term.op == ScalarOp::kQuantize || term.op == ScalarOp::kDequantize) {
    const auto operand = [&](int i) { return earlier[term.operands[i]].dtype; };
    const bool quantizes = term.op == ScalarOp::kQuantize;
    return (quantizes ? term.dtype : operand(0)) == DType::kI8 &&
           (quantizes ? operand(0) : term.dtype) == DType::kF32 && operand(1) == DType::kF32 &&
           operand(2) == DType::kF32;
  }
  const DType common = is_comparison(term.op) ? earlier[term.operands[0]].dtype : term.dtype;
  if (is_comparison(term.op) && term.dtype != DType::kBool) return false;
  for (int i = 0; i < info.arity; ++i) {
    const DType expected = term.op == ScalarOp::kWhere && i == 0 ? DType::kBool : common;
    if (earlier[term.operands[i]].dtype != expected) return false;
  }
  return contains(info.domain, common);
}

}  // namespace

size_t highest_input(ExpressionView terms) {
  int64_t highest = 0;
  for (const Term& term : terms) {
    if (term.op == ScalarOp::kInput) highest = std::max(highest, term.immediate.integer());
  }
  return static_cast<size_t>(highest);
}

bool is_well_formed(ExpressionView terms, std::span<const DType> inputs, size_t size_count) {
  if (terms.size() > kMaxTerms || inputs.size() > kMaxExpressionInputs) return false;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    if (static_cast<size_t>(term.op) >= kScalarOps.size()) return false;
    if (static_cast<int>(term.dtype) >= kDTypeCount) return false;
    if (!has_valid_operands(term, terms.first(i))) return false;
    const auto slot = static_cast<uint64_t>(term.immediate.integer());
    if (term.op == ScalarOp::kInput && (slot >= inputs.size() || inputs[slot] != term.dtype)) {
      return false;
    }
    if (term.op == ScalarOp::kSize && (slot >= size_count || term.dtype != DType::kI64)) {
      return false;
    }
  }
  return true;
}

}  // namespace rushlight
