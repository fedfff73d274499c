#include "compiler/backends/gpu/scalars.h"

#include <algorithm>

#include "support/lists.h"

namespace rushlight::gpu {
namespace {

using enum ScalarOp;

std::string call(std::string_view function, std::span<const std::string> operands) {
  return fmt::format("{}({})", function, comma_list(operands));
}

// What floats and 32-bit integers both have in the language itself.
std::string_view operator_of(ScalarOp op) {
  switch (op) {
    case kEq: return "==";
    case kNe: return "!=";
    case kLt: return "<";
    case kLe: return "<=";
    case kAdd: return "+";
    case kSub: return "-";
    case kMul: return "*";
    case kAnd: return "&";
    case kOr: return "|";
    case kXor: return "^";
    default: return "";
  }
}

std::string cast(const std::string& x, DType from, DType to) {
  if (is_float(to)) {
    const std::string real =
        is_float(from) ? x
                       : fmt::format("{}({})", from == DType::kI64 ? "int64_to_float" : "float", x);
    return to == DType::kF32 ? real : fmt::format("decode_{0}(encode_{0}({1}))", name_of(to), real);
  }
  if (to == DType::kBool)
    return fmt::format("int({} != {})", x, literal(from, convert({}, DType::kI64, from)));
  const std::string wide = from == DType::kI64 ? x
                           : is_float(from)    ? fmt::format("float_to_int64({})", x)
                                               : fmt::format("widen({})", x);
  return to == DType::kI64 ? wide : fmt::format("decode_{}({}.x)", name_of(to), wide);
}

std::span<const uint8_t> operands_of(const Term& term) {
  return std::span(term.operands).first(info_of(term.op).arity);
}

std::vector<bool> varying_terms(ExpressionView terms) {
  std::vector<bool> varies;
  for (const Term& term : terms) {
    varies.push_back(
        term.op == kInput ||
        std::ranges::any_of(operands_of(term), [&](uint8_t i) -> bool { return varies[i]; }));
  }
  return varies;
}

// The terms that `root` needs, as an expression of their own.
Expression subexpression(ExpressionView terms, size_t root) {
  std::vector<bool> is_needed(root + 1);
  is_needed[root] = true;
  for (size_t i = root + 1; i-- > 0;) {
    for (const uint8_t operand : operands_of(terms[i]))
      is_needed[operand] = is_needed[operand] || is_needed[i];
  }
  Expression result;
  std::vector<uint8_t> positions(root + 1);
  for (size_t i = 0; i <= root; ++i) {
    if (!is_needed[i]) continue;
    positions[i] = static_cast<uint8_t>(result.size());
    Term& term = result.emplace_back(terms[i]);
    for (int j = 0; j < info_of(term.op).arity; ++j) term.operands[j] = positions[term.operands[j]];
  }
  return result;
}

}  // namespace

std::string_view type_of(DType dtype) {
  if (size_of(dtype) == 8) return "uvec2";
  return is_float(dtype) ? "float" : "int";
}

std::string float_literal(double value) {
  return fmt::format("uintBitsToFloat({:#x}u)", std::bit_cast<uint32_t>(static_cast<float>(value)));
}

std::string literal(DType dtype, Scalar value) {
  const auto bits = static_cast<uint64_t>(value.integer());
  if (size_of(dtype) == 8)
    return fmt::format("uvec2({:#x}u, {:#x}u)", bits & UINT32_MAX, bits >> 32);
  return is_float(dtype) ? float_literal(value.real())
                         : fmt::format("int({:#x}u)", bits & UINT32_MAX);
}

ScalarOp op_of(Combiner combiner) {
  if (combiner == Combiner::kProduct) return kMul;
  return combiner == Combiner::kMax ? kMaximum : combiner == Combiner::kMin ? kMinimum : kAdd;
}

std::string scalar_op(ScalarOp op, DType dtype, std::span<const std::string> operands) {
  const std::string_view name = info_of(op).name;
  if (op == kWhere)
    return fmt::format("({} != 0 ? {} : {})", operands[0], operands[1], operands[2]);
  if (op == kQuantize || op == kDequantize) return call(name, operands);
  if (const std::string_view symbol = operator_of(op); !symbol.empty() && dtype != DType::kI64) {
    const std::string result = fmt::format("({} {} {})", operands[0], symbol, operands[1]);
    if (is_comparison(op)) return "int" + result;
    return is_float(dtype) ? result : cast(result, DType::kI32, dtype);
  }
  if (is_float(dtype)) return call(fmt::format("{}_float", name), operands);
  if (op == kNot && dtype == DType::kBool) return fmt::format("(1 - {})", operands[0]);

  // The rest is rare in narrow integers, so they share the functions of int64.
  std::vector<std::string> wide;
  for (const std::string& operand : operands) wide.push_back(cast(operand, dtype, DType::kI64));
  if (op == kShiftLeft || op == kShiftRight) wide.push_back(fmt::format("{}u", 8 * size_of(dtype)));
  const std::string result = call(fmt::format("{}_int64", name), wide);
  return is_comparison(op) ? result : cast(result, DType::kI64, dtype);
}

bool can_evaluate(ExpressionView terms) {
  const std::vector<bool> varies = varying_terms(terms);
  for (size_t i = 0; i < terms.size(); ++i) {
    const auto is_double = [&](size_t term) { return terms[term].dtype == DType::kF64; };
    const bool only_moves = terms[i].op == kInput || terms[i].op == kWhere;
    if (varies[i] && !only_moves &&
        (is_double(i) || std::ranges::any_of(operands_of(terms[i]), is_double))) {
      return false;
    }
  }
  return true;
}

void add_evaluate(ShaderBuilder& shader, ExpressionView terms, std::span<const DType> inputs,
                  const Shape& sizes) {
  const std::vector<bool> varies = varying_terms(terms);
  const auto operand = [&](size_t i) {
    const Term& term = terms[i];
    if (varies[i]) return fmt::format("t{}", i);
    if (term.op == kConstant) return literal(term.dtype, term.immediate);
    return fmt::format("decode_{}({}{})", name_of(term.dtype),
                       shader.uniform(subexpression(terms, i), sizes),
                       size_of(term.dtype) == 8 ? "" : ".x");
  };
  std::string body;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    if (!varies[i]) continue;
    std::vector<std::string> operands;
    for (const uint8_t position : operands_of(term)) operands.push_back(operand(position));
    const DType from = terms[term.operands[0]].dtype;
    // Each term is rounded on its own, as in PyTorch: a model may rely on `x + big - big`.
    body += fmt::format("  {}{} t{} = {};\n", type_of(term.dtype) == "float" ? "precise " : "",
                        type_of(term.dtype), i,
                        term.op == kInput  ? fmt::format("a{}", term.immediate.integer())
                        : term.op == kCast ? cast(operands[0], from, term.dtype)
                                           : scalar_op(term.op, from, operands));
  }
  std::vector<std::string> arguments;
  for (const DType dtype : inputs)
    arguments.push_back(fmt::format("{} a{}", type_of(dtype), arguments.size()));
  const std::string result = terms.empty() ? "a0" : operand(terms.size() - 1);
  shader.add("{} {} {{\n{}  return {};\n}}",
             type_of(terms.empty() ? inputs[0] : terms.back().dtype), call("evaluate", arguments),
             body, result);
}

}  // namespace rushlight::gpu
