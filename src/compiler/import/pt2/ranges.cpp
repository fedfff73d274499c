#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "compiler/import/pt2/formula.h"
#include "compiler/import/pt2/schema.h"

namespace rushlight::pt2 {
namespace {

using aten::Formula;
using FormulaKind = Formula::Kind;

constexpr int64_t kTracedMinimum = 2;

/// scale * symbol + offset, the only form that a derived `Dim` can have.
struct Linear {
  std::string symbol;
  int64_t scale = 1;
  int64_t offset = 0;
};

std::optional<Linear> linear_form(const Formula& formula) {
  if (formula.kind == FormulaKind::kSymbol) return Linear{formula.text};
  if ((formula.kind != FormulaKind::kAdd && formula.kind != FormulaKind::kMul) ||
      formula.operands.size() != 2) {
    return std::nullopt;
  }
  const size_t constant_at = formula.operands[0].kind == FormulaKind::kInteger ? 0 : 1;
  const Formula& constant = formula.operands[constant_at];
  std::optional<Linear> form = linear_form(formula.operands[1 - constant_at]);
  if (!form || constant.kind != FormulaKind::kInteger || form->offset != 0) return std::nullopt;
  if (formula.kind == FormulaKind::kAdd) return Linear{form->symbol, form->scale, constant.integer};
  if (form->scale != 1 || constant.integer <= 0) return std::nullopt;
  return Linear{form->symbol, constant.integer};
}

/// The range of the symbol, from the bounds on `form`.
aten::SymbolRange solve(const Linear& form, JsonValue bounds) {
  const auto shifted = [&](std::string_view name) -> std::optional<int64_t> {
    const std::optional<JsonValue> bound = bounds.find(name);
    int64_t result = 0;
    if (!bound || __builtin_sub_overflow(bound->integer(), form.offset, &result)) return {};
    return result;
  };
  aten::SymbolRange range;
  if (const auto min = shifted("min_val")) {
    range.min = floor_div(*min, form.scale) + (floor_mod(*min, form.scale) != 0 ? 1 : 0);
  }
  if (const auto max = shifted("max_val")) range.max = floor_div(*max, form.scale);
  return range;
}

void collect_symbols(const Formula& formula, std::set<std::string>& symbols) {
  if (formula.kind == FormulaKind::kSymbol) symbols.insert(formula.text);
  for (const Formula& operand : formula.operands) collect_symbols(operand, symbols);
}

std::set<std::string> input_size_symbols(const aten::Program& program) {
  std::set<std::string> symbols;
  for (const aten::UserInput& input : program.inputs) {
    const auto meta = program.graph.tensors.find(input.value_name);
    if (meta == program.graph.tensors.end()) continue;
    for (const aten::RecordedSize& size : meta->second.sizes) {
      collect_symbols(size.formula, symbols);
    }
  }
  return symbols;
}

}  // namespace

std::map<std::string, aten::SymbolRange> read_ranges(JsonValue range_constraints,
                                                     const aten::Program& program) {
  const std::set<std::string> sizes = input_size_symbols(program);
  std::map<std::string, aten::SymbolRange> ranges;
  std::set<std::string> traced;  // Symbols with a minimum that may be the tracer's.
  for (const JsonValue bounds : range_constraints) {
    // The bounds on any other expression were computed from those on its symbols.
    const std::optional<Linear> form =
        linear_form(parse_at(bounds, [&] { return parse_sympy(bounds.key()); }));
    if (!form) continue;
    aten::SymbolRange solved = solve(*form, bounds);
    if (solved.min == kTracedMinimum && sizes.contains(form->symbol)) {
      traced.insert(form->symbol);
      solved.min.reset();
    }
    aten::SymbolRange& range = ranges[form->symbol];
    if (solved.min) range.min = std::max(*solved.min, range.min.value_or(INT64_MIN));
    if (solved.max) range.max = std::min(*solved.max, range.max.value_or(INT64_MAX));
  }
  // A derived size may have kept the minimum that the user declared, even 0.
  for (const std::string& symbol : traced) {
    std::optional<int64_t>& min = ranges[symbol].min;
    min = std::max<int64_t>(min.value_or(1), 0);
  }
  return ranges;
}

}  // namespace rushlight::pt2
