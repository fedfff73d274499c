#include "compiler/import/pt2/formula.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "support/error.h"
#include "support/limits.h"

namespace rushlight::pt2 {
namespace {

using aten::Formula;
using FormulaKind = Formula::Kind;

Formula integer(int64_t value) { return {FormulaKind::kInteger, value}; }

template <class... Operands>
Formula make(FormulaKind kind, Operands... operands) {
  Formula result{kind};
  (result.operands.push_back(std::move(operands)), ...);
  return result;
}

Formula negated(Formula value) {
  if (value.kind == FormulaKind::kInteger && value.integer != INT64_MIN)
    return integer(-value.integer);
  return make(FormulaKind::kMul, integer(-1), std::move(value));
}

Formula ceil_div(Formula a, Formula b) {
  return negated(make(FormulaKind::kFloorDiv, negated(std::move(a)), std::move(b)));
}

/// An operator or a function with its operands, under sympy's name for it.
struct Application {
  std::string_view head;
  std::span<const Syntax> operands;
};

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {{"+", "Add"},
                                                                       {"*", "Mul"},
                                                                       {"//", "FloorDiv"},
                                                                       {"CleanDiv", "FloorDiv"},
                                                                       {"%", "Mod"},
                                                                       {"PythonMod", "Mod"},
                                                                       {"**", "Pow"},
                                                                       {"PowByNatural", "Pow"},
                                                                       {"min", "Min"},
                                                                       {"sym_min", "Min"},
                                                                       {"max", "Max"},
                                                                       {"sym_max", "Max"},
                                                                       {"and", "And"},
                                                                       {"or", "Or"},
                                                                       {"not", "Not"},
                                                                       {"sym_not", "Not"},
                                                                       {"==", "Equality"},
                                                                       {"Eq", "Equality"},
                                                                       {"!=", "Unequality"},
                                                                       {"Ne", "Unequality"},
                                                                       {"<", "StrictLessThan"},
                                                                       {"<=", "LessThan"},
                                                                       {">", "StrictGreaterThan"},
                                                                       {">=", "GreaterThan"},
                                                                       {"<<", "LShift"},
                                                                       {">>", "RShift"},
                                                                       {"/", "TrueDiv"},
                                                                       {"IntTrueDiv", "TrueDiv"},
                                                                       {"FloatTrueDiv", "TrueDiv"},
                                                                       {"sym_float", "ToFloat"},
                                                                       {"floor", "FloorToInt"},
                                                                       {"ceil", "CeilToInt"},
                                                                       {"ceiling", "CeilToInt"},
                                                                       {"trunc", "TruncToInt"}};

constexpr std::pair<std::string_view, FormulaKind> kVariadicHeads[] = {
    {"Add", FormulaKind::kAdd}, {"Mul", FormulaKind::kMul}, {"Min", FormulaKind::kMin},
    {"Max", FormulaKind::kMax}, {"And", FormulaKind::kAnd}, {"Or", FormulaKind::kOr}};

Application application_of(const Syntax& syntax) {
  Application result;
  if (syntax.kind == Syntax::Kind::kCall) {
    result = {syntax.children[0].text, std::span(syntax.children).subspan(1)};
  } else if (syntax.kind == Syntax::Kind::kPrefix || syntax.kind == Syntax::Kind::kInfix) {
    result = {syntax.text, syntax.children};
  }
  for (const auto& [synonym, head] : kSynonyms) {
    if (result.head == synonym) result.head = head;
  }
  return result;
}

std::optional<Formula> binary(std::string_view head, Formula a, Formula b) {
  const auto both = [&](FormulaKind kind) { return make(kind, std::move(a), std::move(b)); };
  const auto swapped = [&](FormulaKind kind) { return make(kind, std::move(b), std::move(a)); };
  if (head == "FloorDiv") return both(FormulaKind::kFloorDiv);
  if (head == "TrueDiv") return both(FormulaKind::kTrueDiv);
  if (head == "Mod") return both(FormulaKind::kMod);
  if (head == "Equality") return both(FormulaKind::kEq);
  if (head == "Unequality") return make(FormulaKind::kNot, both(FormulaKind::kEq));
  if (head == "StrictLessThan") return both(FormulaKind::kLt);
  if (head == "LessThan") return both(FormulaKind::kLe);
  if (head == "StrictGreaterThan") return swapped(FormulaKind::kLt);
  if (head == "GreaterThan") return swapped(FormulaKind::kLe);
  // sympy writes a fraction as a negative power.
  if (head == "Pow" && !(b.kind == FormulaKind::kInteger && b.integer < 0))
    return both(FormulaKind::kPow);
  if (head == "-") return make(FormulaKind::kAdd, std::move(a), negated(std::move(b)));
  if (head == "CeilDiv") return ceil_div(std::move(a), std::move(b));
  if (head == "LShift" || head == "RShift") {
    return make(head == "LShift" ? FormulaKind::kMul : FormulaKind::kFloorDiv, std::move(a),
                make(FormulaKind::kPow, integer(2), std::move(b)));
  }
  return std::nullopt;
}

bool is_never_negative(const Formula& formula) {
  switch (formula.kind) {
    case FormulaKind::kInteger: return formula.integer >= 0;
    case FormulaKind::kReal: return formula.real >= 0;
    case FormulaKind::kSizeOf: return true;
    case FormulaKind::kSymbol: return formula.text.starts_with('s');
    case FormulaKind::kAdd:
    case FormulaKind::kMul:
    case FormulaKind::kTrueDiv:
    case FormulaKind::kFloorDiv: return std::ranges::all_of(formula.operands, is_never_negative);
    default: return false;
  }
}

size_t terms_in(const Formula& formula) {
  size_t count = 1;
  for (const Formula& operand : formula.operands) count += terms_in(operand);
  return count;
}

class Translator {
 public:
  explicit Translator(const VariableResolver& resolve) : resolve_(resolve) {}

  Formula translate(const Syntax& syntax) {
    std::optional<Formula> result;
    if (syntax.kind == Syntax::Kind::kNumber || syntax.kind == Syntax::Kind::kString) {
      if (const auto value = parse_number<int64_t>(syntax.text)) {
        result = integer(*value);
      } else if (const auto real = parse_number<double>(syntax.text)) {
        result = Formula{.kind = FormulaKind::kReal, .real = *real};
      }
    } else if (syntax.kind == Syntax::Kind::kName && truth_named(syntax.text)) {
      result = integer(*truth_named(syntax.text));
    } else if (const Application application = application_of(syntax); application.head.empty()) {
      result = resolve_(syntax);
    } else {
      result = apply(application.head, application.operands);
    }
    return result ? std::move(*result) : Formula{FormulaKind::kOther, 0, to_python(syntax)};
  }

 private:
  /// The quotient of two integer formulas.
  struct Ratio {
    Formula numerator = integer(1);
    Formula denominator = integer(1);
  };

  static std::optional<bool> truth_named(std::string_view name) {
    if (name == "True" || name == "true") return true;
    if (name == "False" || name == "false") return false;
    return std::nullopt;
  }

  static void multiply(Formula& product, Formula factor) {
    const auto is_one = [](const Formula& f) {
      return f.kind == FormulaKind::kInteger && f.integer == 1;
    };
    if (is_one(factor)) return;
    if (is_one(product)) {
      product = std::move(factor);
    } else if (product.kind == FormulaKind::kMul) {
      product.operands.push_back(std::move(factor));
    } else {
      product = make(FormulaKind::kMul, std::move(product), std::move(factor));
    }
  }

  std::optional<Formula> apply(std::string_view head, std::span<const Syntax> operands) {
    if (operands.empty()) return std::nullopt;
    for (const auto& [name, kind] : kVariadicHeads) {
      if (head != name) continue;
      Formula result{kind};
      for (const Syntax& operand : operands) result.operands.push_back(translate(operand));
      return result;
    }
    if (operands.size() == 1) return unary(head, operands[0]);
    if (operands.size() == 2) return binary(head, translate(operands[0]), translate(operands[1]));
    if (operands.size() == 3 && head == "ModularIndexing") {
      return make(FormulaKind::kMod,
                  make(FormulaKind::kFloorDiv, translate(operands[0]), translate(operands[1])),
                  translate(operands[2]));
    }
    return std::nullopt;
  }

  std::optional<Formula> unary(std::string_view head, const Syntax& operand) {
    if (head == "Symbol") return Formula{FormulaKind::kSymbol, 0, operand.text};
    if (head == "Integer" || head == "Identity" || head == "Float" || head == "ToFloat")
      return translate(operand);
    if (head == "-") return negated(translate(operand));
    if (head == "Not") return make(FormulaKind::kNot, translate(operand));
    if (head != "FloorToInt" && head != "CeilToInt" && head != "TruncToInt") return std::nullopt;

    // A division may round, but not across an integer while its operands are far below 2^53.
    Ratio ratio;
    if (const auto [inner, parts] = application_of(operand);
        inner == "TrueDiv" && parts.size() == 2) {
      collect_factors(parts[0], ratio.numerator, ratio.denominator);
      collect_factors(parts[1], ratio.denominator, ratio.numerator);
    } else {
      collect_factors(operand, ratio.numerator, ratio.denominator);
    }
    // Each nesting of these may double a formula.
    copied_terms_ += terms_in(ratio.numerator) + terms_in(ratio.denominator);
    if (copied_terms_ > kMaxFormulaTerms)
      fail("expected a formula of at most {} terms, found more", kMaxFormulaTerms);
    Formula down = make(FormulaKind::kFloorDiv, ratio.numerator, ratio.denominator);
    Formula up = ceil_div(ratio.numerator, ratio.denominator);
    if (head == "CeilToInt") return up;
    if (head == "FloorToInt" || is_never_negative(down)) return down;
    return make(FormulaKind::kAdd, make(FormulaKind::kMax, std::move(down), integer(0)),
                make(FormulaKind::kMin, std::move(up), integer(0)));
  }

  /// Splits a product of integers and of floats such as 1.5, which is exact in floating point.
  /// Any other factor, such as 0.3, stays a float.
  void collect_factors(const Syntax& syntax, Formula& above, Formula& below) {
    constexpr int64_t kMaxScale = 1024;
    const auto [head, operands] = application_of(syntax);
    if (head == "Mul" || ((head == "ToFloat" || head == "Float") && operands.size() == 1)) {
      for (const Syntax& operand : operands) collect_factors(operand, above, below);
      return;
    }
    const std::optional<double> literal =
        syntax.children.empty() ? parse_number<double>(syntax.text) : std::nullopt;
    for (int64_t scale = 1; literal && scale <= kMaxScale; scale *= 2) {
      const double scaled = *literal * static_cast<double>(scale);
      if (scaled != std::floor(scaled) || std::abs(scaled) > kMaxScale * kMaxScale) continue;
      multiply(above, integer(static_cast<int64_t>(scaled)));
      multiply(below, integer(scale));
      return;
    }
    multiply(above, translate(syntax));
  }

  const VariableResolver& resolve_;
  size_t copied_terms_ = 0;
};

}  // namespace

Formula to_formula(const Syntax& syntax, const VariableResolver& resolve) {
  return Translator(resolve).translate(syntax);
}

void TermCount::add(const Formula& formula) {
  count_ += terms_in(formula);
  if (count_ > kMaxTermsOfAllFormulas)
    fail("expected formulas of at most {} terms in all, found more", kMaxTermsOfAllFormulas);
}

Formula parse_sympy(std::string_view text) {
  return to_formula(parse_python(text), [](const Syntax& syntax) -> std::optional<Formula> {
    // Symbols end in a number; constants such as `int_oo` do not.
    const bool is_symbol = syntax.kind == Syntax::Kind::kName && syntax.text.back() >= '0' &&
                           syntax.text.back() <= '9';
    if (!is_symbol) return std::nullopt;
    return Formula{FormulaKind::kSymbol, 0, syntax.text};
  });
}

}  // namespace rushlight::pt2
