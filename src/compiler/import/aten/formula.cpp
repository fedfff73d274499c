#include "compiler/import/aten/formula.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using Kind = Formula::Kind;

std::optional<SymInt> apply(Kind kind, const SymInt& a, const SymInt& b) {
  switch (kind) {
    case Kind::kAdd: return a + b;
    case Kind::kMul:
    case Kind::kAnd: return a * b;
    case Kind::kMin: return min(a, b);
    case Kind::kMax:
    case Kind::kOr: return max(a, b);
    case Kind::kFloorDiv: return floor_div(a, b);
    case Kind::kMod: return floor_mod(a, b);
    case Kind::kPow: return power(a, b);
    case Kind::kEq: return equal(a, b);
    case Kind::kLt: return less(a, b);
    case Kind::kLe: return less_equal(a, b);
    default: return std::nullopt;
  }
}

ScalarOp real_op(Kind kind) {
  switch (kind) {
    case Kind::kAdd: return ScalarOp::kAdd;
    case Kind::kMin: return ScalarOp::kMinimum;
    case Kind::kMax:
    case Kind::kOr: return ScalarOp::kMaximum;
    case Kind::kFloorDiv: return ScalarOp::kFloorDivide;
    case Kind::kTrueDiv: return ScalarOp::kDiv;
    case Kind::kMod: return ScalarOp::kRemainder;
    case Kind::kPow: return ScalarOp::kPow;
    case Kind::kEq: return ScalarOp::kEq;
    case Kind::kLt: return ScalarOp::kLt;
    case Kind::kLe: return ScalarOp::kLe;
    default: return ScalarOp::kMul;
  }
}

int64_t example_value(const RecordedSize& size) {
  if (size.hint) return *size.hint;
  // Above 1, so that it does not make strides meaningless.
  constexpr int64_t kStandIn = 101;
  const LeafLookup lookup = [](const Formula&) { return SymInt(kStandIn); };
  return evaluate(size.formula, lookup).value_or(kStandIn).value();
}

// Hints and stand-ins do not mix: a stride must stay the product of the sizes inside it.
bool depends_on_data(const TensorMeta& meta) {
  const auto unknown = [](const RecordedSize& size) { return !size.hint; };
  return std::ranges::any_of(meta.sizes, unknown) || std::ranges::any_of(meta.strides, unknown);
}

}  // namespace

std::optional<SymInt> power(const SymInt& base, const SymInt& exponent) {
  constexpr int64_t kMaxExponent = 63;
  if (!exponent.is_constant() || exponent.value() < 0 || exponent.value() > kMaxExponent) return {};
  return product(Shape(exponent.value(), base));
}

std::optional<SymInt> evaluate(const Formula& formula, const LeafLookup& lookup) {
  switch (formula.kind) {
    case Kind::kInteger: return formula.integer;
    case Kind::kSymbol:
    case Kind::kSizeOf:
    case Kind::kValueOf: return lookup(formula);
    case Kind::kReal:
    case Kind::kOther: return std::nullopt;
    default: break;
  }
  std::optional<SymInt> total;
  for (const Formula& operand : formula.operands) {
    const std::optional<SymInt> next = evaluate(operand, lookup);
    total = total && next ? apply(formula.kind, *total, *next) : next;
    if (!total) return std::nullopt;
  }
  return total && formula.kind == Kind::kNot ? equal(*total, 0) : total;
}

Value evaluate_as_real(const Formula& formula, const LeafLookup& lookup, rushlight::Graph& graph) {
  if (formula.kind == Kind::kReal) return full(graph, DType::kF64, {}, formula.real);
  if (const auto integer = evaluate(formula, lookup)) return full(graph, DType::kF64, {}, *integer);
  Value total;
  for (const Formula& operand : formula.operands) {
    const Value next = evaluate_as_real(operand, lookup, graph);
    if (!next) return {};
    total =
        total ? cast(rushlight::apply(real_op(formula.kind), {total, next}), DType::kF64) : next;
  }
  return total && formula.kind == Kind::kNot ? cast(eq(total, 0), DType::kF64) : total;
}

Strided example_layout(const TensorMeta& meta) {
  if (meta.strides.size() != meta.sizes.size()) fail("the file gives a tensor too few strides");
  const bool uses_hints = !depends_on_data(meta);
  const auto value = [&](RecordedSize size) {
    if (!uses_hints) size.hint.reset();
    return SymInt(example_value(size));
  };
  Strided layout = {{}, {}, value(meta.storage_offset)};
  for (const RecordedSize& size : meta.sizes) layout.sizes.push_back(value(size));
  for (const RecordedSize& stride : meta.strides) layout.strides.push_back(value(stride));
  return layout;
}

ScalarType supported_dtype(const TensorMeta& meta) {
  if (!meta.dtype) fail("dtype {} is not supported", meta.dtype_name);
  return *meta.dtype;
}

}  // namespace rushlight::aten
