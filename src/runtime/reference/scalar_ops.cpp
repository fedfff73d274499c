#include "runtime/reference/scalar_ops.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "format/quantization.h"

namespace rushlight::reference {
namespace {

float narrow(Scalar x) { return static_cast<float>(x.real()); }

// Integer overflow wraps in PyTorch, and is undefined for signed types in C++.
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }
int64_t wrapped(uint64_t value) { return static_cast<int64_t>(value); }

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0) {
    if (base == -1) return exponent % 2 == 0 ? 1 : -1;
    return base == 1 ? 1 : 0;
  }
  uint64_t result = 1;
  for (uint64_t square = bits(base); exponent != 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) result *= square;
  }
  return wrapped(result);
}

std::optional<int64_t> divide(ScalarOp op, int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  switch (op) {
    case ScalarOp::kDiv: return b == -1 ? wrapped(0 - bits(a)) : a / b;
    case ScalarOp::kFmod: return b == -1 ? 0 : a % b;
    case ScalarOp::kFloorDivide: return floor_div(a, b);
    default: return floor_mod(a, b);
  }
}

std::optional<Scalar> apply(const Term& term, DType operand_type, Scalar a, Scalar b, Scalar c) {
  if (is_float(operand_type)) {
    const double result = apply_real(term.op, a.real(), b.real(), c.real());
    return convert(Scalar::of_real(result), DType::kF64, term.dtype);
  }
  const auto result = apply_integer(term.op, operand_type, a.integer(), b.integer(), c.integer());
  if (!result) return std::nullopt;
  return convert(Scalar::of_integer(*result), DType::kI64, term.dtype);
}

}  // namespace

std::optional<int64_t> apply_integer(ScalarOp op, DType dtype, int64_t a, int64_t b, int64_t c) {
  using enum ScalarOp;
  const bool shifts_all_out = b < 0 || b >= 8 * size_of(dtype);
  switch (op) {
    case kEq: return a == b;
    case kNe: return a != b;
    case kLt: return a < b;
    case kLe: return a <= b;
    case kAdd: return wrapped(bits(a) + bits(b));
    case kSub: return wrapped(bits(a) - bits(b));
    case kMul: return wrapped(bits(a) * bits(b));
    case kDiv:
    case kFloorDivide:
    case kRemainder:
    case kFmod: return divide(op, a, b);
    case kPow: return power(a, b);
    case kMinimum: return std::min(a, b);
    case kMaximum: return std::max(a, b);
    case kClamp: return std::min(std::max(a, b), c);
    case kRelu: return std::max<int64_t>(a, 0);
    case kNeg: return wrapped(0 - bits(a));
    case kAbs: return a < 0 ? wrapped(0 - bits(a)) : a;
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kNot: return dtype == DType::kBool ? 1 - a : ~a;
    case kShiftLeft: return shifts_all_out ? 0 : wrapped(bits(a) << b);
    case kShiftRight: return a >> (shifts_all_out ? 63 : b);
    default: return 0;
  }
}

Status division_by_zero() { return Status(ErrorCode::kCheckFailed, "integer division by zero"); }

Scalar combine(Combiner combiner, DType dtype, Scalar total, Scalar next) {
  if (combiner == Combiner::kReplace) return next;
  const ScalarOp op = combiner == Combiner::kProduct ? ScalarOp::kMul
                      : combiner == Combiner::kMax   ? ScalarOp::kMaximum
                      : combiner == Combiner::kMin   ? ScalarOp::kMinimum
                                                     : ScalarOp::kAdd;
  if (is_float(dtype)) return Scalar::of_real(apply_real(op, total.real(), next.real(), 0));
  return Scalar::of_integer(*apply_integer(op, dtype, total.integer(), next.integer(), 0));
}

std::optional<Scalar> evaluate(ExpressionView terms, std::span<const Scalar> inputs,
                               std::span<const int64_t> sizes) {
  std::array<Scalar, kMaxTerms> values;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    const auto [first, second, third] = term.operands;
    const Scalar a = values[first];
    const Scalar b = values[second];
    const Scalar c = values[third];
    switch (term.op) {
      case ScalarOp::kInput: values[i] = inputs[term.immediate.integer()]; break;
      case ScalarOp::kConstant: values[i] = term.immediate; break;
      case ScalarOp::kSize: values[i] = Scalar::of_integer(sizes[term.immediate.integer()]); break;
      case ScalarOp::kCast: values[i] = convert(a, terms[first].dtype, term.dtype); break;
      case ScalarOp::kWhere: values[i] = a.integer() != 0 ? b : c; break;
      case ScalarOp::kQuantize:
        values[i] = Scalar::of_integer(quantized(narrow(a), narrow(b), narrow(c)));
        break;
      case ScalarOp::kDequantize:
        values[i] =
            Scalar::of_real(dequantized(static_cast<int8_t>(a.integer()), narrow(b), narrow(c)));
        break;
      default: {
        const std::optional<Scalar> result = apply(term, terms[first].dtype, a, b, c);
        if (!result) return std::nullopt;
        values[i] = *result;
      }
    }
  }
  return values[terms.size() - 1];
}

std::optional<Scalar> evaluate_at(const Op::Formula& formula, const Index& index) {
  std::array<Scalar, kMaxExpressionInputs> elements;
  for (size_t i = 0; i < formula.inputs.size(); ++i) {
    elements[i] = load(formula.inputs[i], offset_of(formula.inputs[i], index));
  }
  return evaluate(formula.terms, elements, formula.sizes);
}

Status finish_element(const Op::Layer& op, const Index& index, Scalar value) {
  if (!op.epilogue.terms.empty()) {
    std::array<Scalar, kMaxExpressionInputs> inputs = {
        convert(value, op.bias.dtype, op.bias.dtype)};
    size_t count = 1;
    for (const TensorView& input : op.epilogue.inputs) {
      inputs[count++] = load(input, offset_of(input, index));
    }
    const std::optional<Scalar> result = evaluate(op.epilogue.terms, inputs, op.epilogue.sizes);
    if (!result) return division_by_zero();
    value = *result;
  }
  store(op.out, offset_of(op.out, index), value);
  return {};
}

}  // namespace rushlight::reference
