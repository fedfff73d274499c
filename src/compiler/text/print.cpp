#include <fmt/core.h>

#include "base/index.h"
#include "compiler/ir/names.h"
#include "compiler/ops/control.h"
#include "compiler/text/text.h"
#include "support/lists.h"

namespace rushlight {
namespace {

std::string quote(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

// The shortest digits that read back as the same number.
std::string number(Scalar value, DType dtype) {
  if (!is_float(dtype)) return std::to_string(value.integer());
  return dtype == DType::kF64 ? fmt::format("{}", value.real())
                              : fmt::format("{}", static_cast<float>(value.real()));
}

std::string text_of(const SymInt& value) { return to_string(value); }
std::string text_of(const Shape& values) { return values.empty() ? "" : to_string(values); }
std::string text_of(double value) { return fmt::format("{}", value); }
std::string text_of(Combiner value) {
  return std::string(kCombinerNames[static_cast<size_t>(value)]);
}
std::string text_of(const std::string& value) { return quote(value); }

// One element stands for all, if the constant is that element broadcast.
std::string text_of(const ConstantPtr& value) {
  const SharedTensor tensor =
      uniform_value(*value) ? without_broadcast(value)->read() : value->read();
  std::string elements;
  for (Odometer at(tensor.view.shape()); !at.done(); at.advance()) {
    elements += (elements.empty() ? "" : ", ") +
                number(load(tensor.view, offset_of(tensor.view, *at)), value->dtype());
  }
  return fmt::format(
      "{}({})", to_string(Type{value->dtype(), {value->shape().begin(), value->shape().end()}}),
      elements);
}

std::string text_of(const Term& term, const std::vector<std::string>& earlier) {
  const auto operands = std::span(term.operands).first(info_of(term.op).arity);
  const std::string list = comma_list(operands, [&](uint8_t operand) { return earlier[operand]; });
  switch (term.op) {
    case ScalarOp::kInput: return fmt::format("${}", term.immediate.integer());
    case ScalarOp::kSize: return fmt::format("#{}", term.immediate.integer());
    case ScalarOp::kConstant:
      return fmt::format("{}({})", name_of(term.dtype), number(term.immediate, term.dtype));
    case ScalarOp::kCast: return fmt::format("cast({}, {})", list, name_of(term.dtype));
    default: return fmt::format("{}({})", info_of(term.op).name, list);
  }
}

// As a tree, with a name for each operation that is read more than once.
std::string text_of(const Expression& terms) {
  if (terms.empty()) return "";
  std::vector<int> uses(terms.size());
  for (const Term& term : terms) {
    for (int i = 0; i < info_of(term.op).arity; ++i) ++uses[term.operands[i]];
  }
  std::string definitions;
  std::vector<std::string> texts;
  for (size_t i = 0; i < terms.size(); ++i) {
    texts.push_back(text_of(terms[i], texts));
    if (uses[i] < 2 || info_of(terms[i].op).arity == 0) continue;
    definitions += fmt::format("t{} = {}; ", i, texts[i]);
    texts[i] = fmt::format("t{}", i);
  }
  return fmt::format("<{}{}>", definitions, texts.back());
}

std::string name_of(Value value) { return fmt::format("%{}", value.id()); }
std::string declaration(Value value) { return name_of(value) + ": " + to_string(value.type()); }
std::string names(const Values& values) {
  return comma_list(values, [](Value value) { return name_of(value); });
}

class Printer {
 public:
  std::string run(const Graph& graph) {
    for (const Value input : graph.inputs()) {
      for (const SymInt& size : input.shape()) declare(size);
    }
    add_graph(graph, "");
    return symbols_ + body_ + '\n';
  }

 private:
  void declare(const SymInt& size) {
    const Symbol* symbol = size.as_symbol();
    if (symbol == nullptr) return;
    symbols_ += fmt::format("symbol {} in [{}, {}] example {} stage {}\n", symbol->name,
                            symbol->range.min, symbol->range.max, symbol->example, symbol->stage);
  }

  void add_graph(const Graph& graph, const std::string& indent) {
    body_ += fmt::format("graph({}) {{\n", comma_list(graph.inputs(), declaration));
    for (const Node& node : graph.nodes()) add_node(node, indent + "  ");
    body_ += fmt::format("{0}  return {1}\n{0}}}", indent, names(graph.outputs()));
  }

  void add_node(const Node& node, const std::string& indent) {
    if (node.is(kItem)) declare(node.get<SymInt>("symbol"));
    body_ += indent + comma_list(node.outputs, declaration) + (node.outputs.empty() ? "" : " = ");
    body_ += fmt::format("{}({})", node.op->name, names(node.inputs));
    std::vector<std::string> attributes;
    for (size_t i = 0; i < node.attributes.size(); ++i) {
      const std::string text =
          std::visit([](const auto& value) { return text_of(value); }, node.attributes[i]);
      if (!text.empty())
        attributes.push_back(fmt::format("{} = {}", node.op->attributes[i].name, text));
    }
    if (!attributes.empty()) body_ += fmt::format(" {{{}}}", comma_list(attributes));
    if (const auto& [module, module_types, line] = *node.source; *node.source != SourceLocation()) {
      body_ += fmt::format(" at({}, {}, {})", quote(module), quote(module_types), quote(line));
    }
    for (const GraphPtr& region : node.regions) {
      body_ += ' ';
      add_graph(*region, indent);
    }
    body_ += '\n';
  }

  std::string symbols_;
  std::string body_;
};

}  // namespace

std::string print(const Graph& graph) { return Printer().run(graph); }

}  // namespace rushlight
