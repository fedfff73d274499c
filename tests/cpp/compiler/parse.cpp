#include "compiler/parse.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "compiler/ir/names.h"
#include "compiler/lexer.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/registry.h"
#include "support/error.h"

namespace rushlight {
namespace {

template <class T>
using Names = std::map<std::string, T, std::less<>>;

template <class T>
const T& defined(const Names<T>& names, std::string_view name) {
  const auto found = names.find(name);
  if (found == names.end()) fail("'{}' is not defined", name);
  return found->second;
}

size_t position_of(const auto& items, std::string_view name, std::string_view what,
                   const auto& name_of) {
  const auto found = std::ranges::find(items, name, name_of);
  if (found == items.end()) fail("expected {}, found '{}'", what, name);
  return static_cast<size_t>(found - items.begin());
}

class Parser {
 public:
  explicit Parser(Lexer& in) : in_(in) {}

  GraphPtr run() {
    while (in_.accept("symbol")) symbol();
    in_.expect("graph");
    GraphPtr result = graph();
    if (in_.peek() != '\0') in_.unexpected("the end");
    return result;
  }

 private:
  void symbol() {
    Symbol declared = {std::string(in_.word())};
    const auto after = [&](std::string_view token) {
      in_.expect(token);
      return in_.integer();
    };
    in_.expect("in");
    declared.range = {after("["), after(",")};
    in_.expect("]");
    declared.example = after("example");
    declared.stage = static_cast<int>(after("stage"));
    symbols_[declared.name] = SymInt(declared);
  }

  SymInt factor() {
    const Lexer::Nesting nesting(in_);
    if (in_.accept("-")) return -factor();
    if (std::isdigit(static_cast<unsigned char>(in_.peek())) != 0) return in_.integer();
    const std::string_view name = in_.word();
    if (!in_.accept("(")) return defined(symbols_, name);
    const auto kind =
        static_cast<Atom::Kind>(position_of(kAtomNames, name, "a size function", std::identity()));
    const SymInt left = size();
    in_.expect(",");
    const SymInt right = size();
    in_.expect(")");
    return combine(kind, left, right);
  }

  SymInt size() {
    SymInt sum;
    do {
      SymInt term = factor();
      while (in_.accept("*")) term = term * factor();
      sum = sum + term;
    } while (in_.accept("+") || in_.peek() == '-');
    return sum;
  }

  Shape shape() {
    Shape sizes;
    in_.expect("[");
    in_.list("]", [&] { sizes.push_back(size()); });
    return sizes;
  }

  DType dtype() {
    const std::string_view name = in_.word();
    if (!dtype_named(name)) fail("expected a dtype, found '{}'", name);
    return *dtype_named(name);
  }

  Type type() { return {dtype(), shape()}; }

  Scalar scalar(DType of) {
    return is_float(of) ? convert(Scalar::of_real(in_.real()), DType::kF64, of)
                        : convert(Scalar::of_integer(in_.integer()), DType::kI64, of);
  }

  ConstantPtr tensor() {
    const Type declared = type();
    std::vector<Scalar> elements;
    in_.expect("(");
    in_.list(")", [&] { elements.push_back(scalar(declared.dtype)); });
    const bool is_broadcast = elements.size() == 1;
    if (declared.shape.size() > kMaxRank ||
        std::ranges::any_of(values_of(declared.shape), [](int64_t n) { return n < 0; }) ||
        (!is_broadcast && product(declared.shape) != elements.size())) {
      fail("expected the elements of {}, found {}", to_string(declared), elements.size());
    }
    const SharedTensor flat = allocate_tensor(declared.dtype, std::array{std::ssize(elements)});
    for (int64_t i = 0; i < std::ssize(elements); ++i) store(flat.view, i, elements[i]);
    Strided layout = Strided::dense(declared.shape);
    if (is_broadcast) std::ranges::fill(layout.strides, 0);
    return stored_constant(with_layout(flat, layout));
  }

  // What the leaves and names of one expression stand for.
  struct ExpressionScope {
    Expression terms;
    std::vector<DType> inputs;
    Names<uint8_t> names;

    uint8_t add(const Term& term) {
      const auto position = std::ranges::find(terms, term) - terms.begin();
      if (position == kMaxTerms) fail("expected at most {} terms", kMaxTerms);
      if (position == std::ssize(terms)) terms.push_back(term);
      return static_cast<uint8_t>(position);
    }
  };

  uint8_t term(ExpressionScope& scope) {
    const Lexer::Nesting nesting(in_);
    if (in_.accept("#"))
      return scope.add(
          {.op = ScalarOp::kSize, .dtype = DType::kI64, .immediate = scalar(DType::kI64)});
    if (in_.accept("$")) {
      const int64_t slot = in_.integer();
      if (slot < 0 || slot >= std::ssize(scope.inputs)) fail("there is no input ${}", slot);
      return scope.add({.dtype = scope.inputs[slot], .immediate = Scalar::of_integer(slot)});
    }
    const std::string_view name = in_.word();
    if (in_.accept("=")) {
      const uint8_t value = term(scope);
      scope.names[std::string(name)] = value;
      in_.expect(";");
      return term(scope);
    }
    if (!in_.accept("(")) return defined(scope.names, name);
    const Term result = dtype_named(name) ? Term{.op = ScalarOp::kConstant,
                                                 .dtype = *dtype_named(name),
                                                 .immediate = scalar(*dtype_named(name))}
                                          : operation(scope, name);
    in_.expect(")");
    return scope.add(result);
  }

  Term operation(ExpressionScope& scope, std::string_view name) {
    Term result = {
        static_cast<ScalarOp>(position_of(kScalarOps, name, "a scalar op", &ScalarOpInfo::name))};
    for (int i = 0; i < info_of(result.op).arity; ++i) {
      if (i > 0) in_.expect(",");
      result.operands[i] = term(scope);
      result.dtype = scope.terms[result.operands[i]].dtype;
    }
    if (is_comparison(result.op)) result.dtype = DType::kBool;
    if (result.op == ScalarOp::kQuantize) result.dtype = DType::kI8;
    if (result.op == ScalarOp::kCast) {
      in_.expect(",");
      result.dtype = dtype();
    }
    return result;
  }

  Expression expression(const Node& node) {
    ExpressionScope scope;
    if (!node.is(kMap) && node.inputs.size() > kBias) scope.inputs = {node.inputs[kBias].dtype()};
    for (size_t i = node.op->inputs_before_epilogue; i < node.inputs.size(); ++i) {
      scope.inputs.push_back(node.inputs[i].dtype());
    }
    in_.expect("<");
    scope.terms.resize(term(scope) + 1U);
    in_.expect(">");
    return scope.terms;
  }

  Attribute attribute(const Node& node, AttributeKind kind) {
    switch (kind) {
      case AttributeKind::kInteger: return size();
      case AttributeKind::kIntegers: return shape();
      case AttributeKind::kReal: return in_.real();
      case AttributeKind::kCombiner:
        return static_cast<Combiner>(
            position_of(kCombinerNames, in_.word(), "a combiner", std::identity()));
      case AttributeKind::kExpression: return expression(node);
      case AttributeKind::kTensor: return tensor();
      case AttributeKind::kText: break;
    }
    return in_.quoted();
  }

  void attributes(Node& node) {
    const auto& declared = node.op->attributes;
    std::vector<std::optional<Attribute>> given(declared.size());
    if (in_.accept("{")) {
      in_.list("}", [&] {
        const size_t i =
            position_of(declared, in_.word(), "an attribute of this op", &AttributeDef::name);
        in_.expect("=");
        given[i] = attribute(node, declared[i].kind);
      });
    }
    for (size_t i = 0; i < declared.size(); ++i) {
      if (!given[i] && declared[i].kind == AttributeKind::kIntegers) given[i] = Shape();
      if (!given[i] && declared[i].kind == AttributeKind::kExpression) given[i] = Expression();
      if (!given[i]) fail("{} needs the attribute '{}'", node.op->name, declared[i].name);
      node.attributes.push_back(std::move(*given[i]));
    }
  }

  std::string_view value_name() {
    in_.expect("%");
    return in_.word();
  }

  SourcePtr source() {
    std::vector<std::string> parts;
    if (in_.accept("at(")) in_.list(")", [&] { parts.push_back(in_.quoted()); });
    parts.resize(3);
    return std::make_shared<SourceLocation>(SourceLocation{parts[0], parts[1], parts[2]});
  }

  void node(Graph& into, Names<Value>& values) {
    std::vector<std::pair<std::string_view, std::optional<Type>>> results;
    if (in_.peek() == '%') {
      in_.list("=", [&] {
        const std::string_view name = value_name();
        results.emplace_back(name, in_.accept(":") ? std::optional(type()) : std::nullopt);
      });
    }
    Node parsed = {all_ops()[position_of(all_ops(), in_.word(), "an op", &OpDef::name)]};
    in_.expect("(");
    in_.list(")", [&] { parsed.inputs.push_back(defined(values, value_name())); });
    attributes(parsed);
    into.set_source(source());
    while (in_.accept("graph")) parsed.regions.push_back(graph());

    const Values& outputs = into.add(std::move(parsed));
    if (outputs.size() != results.size())
      fail("expected {} results, found {}", outputs.size(), results.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& [name, declared] = results[i];
      if (declared && *declared != outputs[i].type()) {
        fail("expected %{} to be {}, found {}", name, to_string(outputs[i].type()),
             to_string(*declared));
      }
      values[std::string(name)] = outputs[i];
    }
  }

  GraphPtr graph() {
    const Lexer::Nesting nesting(in_);
    const auto result = std::make_shared<Graph>();
    Names<Value> values;
    in_.expect("(");
    in_.list(")", [&] {
      const std::string name(value_name());
      in_.expect(":");
      values[name] = result->add_input(type());
    });
    in_.expect("{");
    while (!in_.accept("return")) node(*result, values);
    Values outputs;
    in_.list("}", [&] { outputs.push_back(defined(values, value_name())); });
    result->set_outputs(std::move(outputs));
    return result;
  }

  Lexer& in_;
  Names<SymInt> symbols_;
};

}  // namespace

GraphPtr parse_graph(std::string_view text) {
  Lexer lexer(text);
  try {
    return Parser(lexer).run();
  } catch (const Error& error) {
    fail("line {}: {}", lexer.line(), error.what());
  }
}

}  // namespace rushlight
