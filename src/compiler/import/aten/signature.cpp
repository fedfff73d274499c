#include <map>

#include "compiler/import/aten/formula.h"
#include "compiler/import/aten/inputs.h"
#include "compiler/ops/elementwise.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// Users' names go into messages as text, not as places for values.
std::string literal(std::string text) {
  for (size_t at = 0; (at = text.find("{}", at)) != std::string::npos;) text.insert(++at, " ");
  return text;
}

class SignatureBinder {
 public:
  SignatureBinder(const Program& program, Scope& scope) : program_(program), scope_(scope) {}

  std::vector<Item> run() {
    Values parameters;
    for (const UserInput& input : program_.inputs) parameters.push_back(add_parameter(input));
    for (size_t i = 0; i < parameters.size(); ++i) read_number(program_.inputs[i], parameters[i]);
    for (const Size& size : dependent_) solve_for_symbol(size);
    for (const auto& [name, size] : symbols_) scope_.translation().sizes[name] = size.found;

    std::map<std::string, Shape> shapes;
    for (size_t i = 0; i < parameters.size(); ++i) {
      shapes[program_.inputs[i].value_name] = parameters[i].shape();
    }
    for (const Size& size : dependent_) {
      const SymInt expected = check_relation(size);
      if (size.dim >= 0) shapes[size.input][size.dim] = expected;
    }
    std::vector<Item> items;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const std::string& name = program_.inputs[i].value_name;
      if (program_.inputs[i].kind == UserInput::Kind::kTensor) {
        // From here on, sizes that must be equal are written the same way.
        scope_.bind(name, scope_.fresh_tensor(reshape(parameters[i], shapes[name])));
      }
      items.push_back(scope_.lookup(name));
    }
    for (const Guard& guard : program_.guards) check_guard(guard);
    return items;
  }

 private:
  // A dimension of an input, or with `dim` -1 an integer input.
  struct Size {
    std::string input;
    int dim;
    const Formula* formula;
    SymInt found;

    std::string name() const {
      return literal(dim < 0 ? fmt::format("input '{}'", input)
                             : fmt::format("dimension {} of input '{}'", dim, input));
    }
  };

  Range declared_range(const std::string& symbol, int64_t lowest) const {
    const auto found = program_.ranges.find(symbol);
    if (found == program_.ranges.end()) return {lowest, INT64_MAX};
    return {std::max(found->second.min.value_or(lowest), lowest),
            found->second.max.value_or(INT64_MAX)};
  }

  bool introduces_symbol(const Formula& formula) const {
    return formula.kind == Formula::Kind::kSymbol && !symbols_.contains(formula.text);
  }

  std::optional<SymInt> leaf_value(const Formula& leaf) const {
    if (leaf.kind == Formula::Kind::kSymbol) {
      const auto found = symbols_.find(leaf.text);
      return found == symbols_.end() ? std::nullopt : std::optional(found->second.found);
    }
    const Item& item = scope_.lookup(leaf.text);
    if (const auto* integer = std::get_if<SymInt>(&item)) return *integer;
    const Value tensor = scope_.value_of(item);
    if (leaf.kind != Formula::Kind::kSizeOf || leaf.integer < 0 || leaf.integer >= tensor.rank()) {
      return std::nullopt;
    }
    return tensor.size(static_cast<int>(leaf.integer));
  }

  LeafLookup leaves() const {
    return [this](const Formula& leaf) { return leaf_value(leaf); };
  }
  std::optional<SymInt> value_of(const Formula& formula) const {
    return evaluate(formula, leaves());
  }

  // The formula over stand-ins for its symbols, which have their declared ranges.
  std::optional<SymInt> in_free_symbols(const Formula& formula) const {
    return evaluate(formula, [&](const Formula& leaf) {
      return SymInt(Symbol{leaf.text, declared_range(leaf.text, 0)});
    });
  }

  SymInt add_size(const std::string& input, int dim, const RecordedSize& recorded) {
    const Formula& formula = recorded.formula;
    if (formula.kind == Formula::Kind::kInteger && formula.integer >= 0) return formula.integer;
    const std::optional<SymInt> free = in_free_symbols(formula);
    if (!free || free->range().max < 0) {
      fail("dimension {} of input '{}' has a size that is not supported", dim, input);
    }
    const Range range = {std::max<int64_t>(free->range().min, 0), free->range().max};
    const SymInt symbol(Symbol{fmt::format("s{}", symbol_count_++), range,
                               recorded.hint.value_or(std::max<int64_t>(range.min, 2))});
    note({input, dim, &formula, symbol});
    return symbol;
  }

  void note(const Size& size) {
    if (introduces_symbol(*size.formula)) {
      symbols_.emplace(size.formula->text, size);
    } else {
      dependent_.push_back(size);
    }
  }

  Value add_parameter(const UserInput& input) {
    rushlight::Graph& graph = scope_.target();
    switch (input.kind) {
      case UserInput::Kind::kInteger: return graph.add_input({DType::kI64, {}});
      case UserInput::Kind::kReal: return graph.add_input({DType::kF64, {}});
      case UserInput::Kind::kBoolean: return graph.add_input({DType::kBool, {}});
      case UserInput::Kind::kTensor: break;
    }
    const auto meta = program_.graph.tensors.find(input.value_name);
    if (meta == program_.graph.tensors.end()) {
      fail("the file does not describe input '{}'", input.value_name);
    }
    const auto& [dtype, dtype_name, sizes, strides, offset, is_enforced] = meta->second;
    if (!dtype || dtype->is_complex || sizes.size() > kMaxRank) {
      fail("input '{}' is {} of rank {}; expected a real dtype and at most {} dimensions{}",
           input.value_name, dtype_name, sizes.size(), kMaxRank,
           dtype && dtype->is_complex ? ". Pass torch.view_as_real of it" : "");
    }
    Type type = {dtype->real, {}};
    for (const RecordedSize& size : sizes) {
      type.shape.push_back(add_size(input.value_name, static_cast<int>(type.shape.size()), size));
    }
    return graph.add_input(std::move(type));
  }

  void read_number(const UserInput& input, Value parameter) {
    const std::string& name = input.value_name;
    if (input.kind == UserInput::Kind::kReal) scope_.bind(name, Real{parameter});
    if (input.kind == UserInput::Kind::kBoolean)
      scope_.bind(name, SymBool{scope_.read_integer(parameter)});
    if (input.kind != UserInput::Kind::kInteger) return;
    const SymInt value = scope_.read_integer(parameter);
    scope_.bind(name, value);
    const auto recorded = program_.graph.integers.find(name);
    if (recorded == program_.graph.integers.end()) return;
    const Size size = {name, -1, &recorded->second.formula, value};
    if (introduces_symbol(*size.formula)) {
      const Range range = declared_range(size.formula->text, INT64_MIN);
      require(less_equal(range.min, value), size.name() + ": expected at least {}, found {}",
              {range.min, value});
      require(less_equal(value, range.max), size.name() + ": expected at most {}, found {}",
              {range.max, value});
    }
    note(size);
  }

  // A symbol may occur only inside sizes such as 2*n + 1. Then the first of them defines it.
  void solve_for_symbol(const Size& size) {
    if (value_of(*size.formula)) return;
    const SymInt free = in_free_symbols(*size.formula).value_or(0);
    const auto terms = free.monomials();
    if (terms.size() != 1 || terms[0].factors.size() != 1 ||
        terms[0].factors[0]->kind != Atom::Kind::kSymbol) {
      return;
    }
    Size solved = size;
    solved.found = floor_div(size.found - free.offset(), terms[0].coefficient);
    symbols_.emplace(terms[0].factors[0]->symbol.name, solved);
  }

  SymInt check_relation(const Size& size) const {
    const std::optional<SymInt> expected = value_of(*size.formula);
    if (!expected) fail("{} depends on sizes that no input gives", size.name());
    const std::string reason =
        size.formula->kind == Formula::Kind::kSymbol
            ? "like " + symbols_.at(size.formula->text).name()
            : "as it was exported as " + to_string(in_free_symbols(*size.formula).value_or(0));
    require(equal(size.found, *expected),
            fmt::format("expected {} to be {{}}, {}, found {{}}", size.name(), reason),
            {*expected, size.found});
    return expected->stage() > 0 ? size.found : *expected;
  }

  void check_guard(const Guard& guard) const {
    std::optional<SymInt> holds = value_of(guard.condition);
    if (const Value real =
            holds ? Value() : evaluate_as_real(guard.condition, leaves(), scope_.target())) {
      holds = scope_.read_integer(ne(real, 0));
    }
    if (!holds) {
      fail(
          "the model was traced under the condition {}, which cannot be checked at run time; "
          "export it with static sizes there",
          guard.text);
    }
    Shape values;
    std::string found;
    describe_leaves(guard.condition, found, values);
    require(*holds,
            guard.reason.empty()
                ? fmt::format("the model was traced under the condition {}, but {}",
                              literal(guard.text), found)
                : fmt::format("{}: {}", found, guard.reason),
            values);
  }

  void describe_leaves(const Formula& formula, std::string& text, Shape& values) const {
    for (const Formula& operand : formula.operands) describe_leaves(operand, text, values);
    if (!formula.operands.empty() || formula.text.empty()) return;
    const Size leaf =
        formula.kind == Formula::Kind::kSymbol
            ? symbols_.at(formula.text)
            : Size{formula.text,
                   formula.kind == Formula::Kind::kSizeOf ? static_cast<int>(formula.integer) : -1};
    const std::string part = leaf.name() + " is {}";
    if (text.find(part) != std::string::npos) return;
    text += (text.empty() ? "" : " and ") + part;
    values.push_back(*value_of(formula));
  }

  void require(const SymInt& holds, std::string message, Shape values) const {
    scope_.target().require({holds, std::move(message), std::move(values), true});
  }

  const Program& program_;
  Scope& scope_;
  std::map<std::string, Size> symbols_;  // PyTorch's, each with the size that defines it.
  std::vector<Size> dependent_;
  int symbol_count_ = 0;
};

}  // namespace

std::vector<Item> bind_user_inputs(const Program& program, Scope& scope) {
  return SignatureBinder(program, scope).run();
}

}  // namespace rushlight::aten
