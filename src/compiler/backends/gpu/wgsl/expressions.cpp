#include "compiler/backends/gpu/wgsl/expressions.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

namespace rushlight::gpu::wgsl {
namespace {

// As in C. 0 for what is no binary operator.
int precedence_of(std::string_view sign) {
  static constexpr std::pair<std::string_view, int> kPrecedences[] = {
      {"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5},  {"==", 6},
      {"!=", 6}, {"<", 7},  {"<=", 7}, {">", 7},  {">=", 7}, {"<<", 8},
      {">>", 8}, {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};
  for (const auto& [known, precedence] : kPrecedences) {
    if (known == sign) return precedence;
  }
  return 0;
}

}  // namespace

std::string safe_name(std::string_view name) {
  return std::string(name) + (name[0] >= 'a' ? "_" : "");
}

const Symbol* ExpressionReader::find(std::string_view name) const {
  const auto latest_first = std::views::reverse(symbols);
  const auto found = std::ranges::find(latest_first, name, &Symbol::name);
  return found != latest_first.end() ? &*found : nullptr;
}

std::optional<ValueType> ExpressionReader::read_type() {
  std::optional<ValueType> type = builtin_type(tokens_.peek());
  const Symbol* symbol = type ? nullptr : find(tokens_.peek());
  if (symbol != nullptr && symbol->kind == Symbol::Kind::kType) type = symbol->phrase.type;
  if (type) tokens_.take();
  return type;
}

ValueType ExpressionReader::read_length(ValueType type) {
  if (!tokens_.accept("[")) return type;
  type.length = read_choice().text;
  tokens_.expect("]");
  return type;
}

Phrase ExpressionReader::read(bool is_precise) {
  is_precise_ = is_precise;
  const Phrase value = read_choice();
  return is_precise ? fenced(value) : value;
}

Phrase ExpressionReader::read_choice() {
  Phrase condition = read_binary(1);
  if (!tokens_.accept("?")) return condition;
  const Phrase yes = read_choice();
  tokens_.expect(":");
  return chosen(condition, yes, read_choice());
}

Phrase ExpressionReader::read_binary(int min_precedence) {
  Phrase left = read_unary();
  while (precedence_of(tokens_.peek()) >= min_precedence) {
    const std::string_view sign = tokens_.take();
    left = binary(sign, std::move(left), read_binary(precedence_of(sign) + 1), is_precise_);
  }
  return left;
}

Phrase ExpressionReader::read_unary() {
  for (const std::string_view sign : {"-", "!", "~"}) {
    if (tokens_.accept(sign)) return unary(sign, read_unary());
  }
  Phrase value = read_primary();
  while (true) {
    if (tokens_.accept(".")) {
      value = swizzled(value, tokens_.take());
    } else if (tokens_.accept("[")) {
      value = indexed(value, read_choice());
      tokens_.expect("]");
    } else {
      return value;
    }
  }
}

std::vector<Phrase> ExpressionReader::read_arguments() {
  std::vector<Phrase> arguments;
  tokens_.expect("(");
  while (!tokens_.accept(")")) {
    if (!arguments.empty()) tokens_.expect(",");
    arguments.push_back(read_choice());
  }
  return arguments;
}

Phrase ExpressionReader::read_primary() {
  if (tokens_.accept("(")) {
    Phrase inner = read_choice();
    tokens_.expect(")");
    return inner;
  }
  if (const std::optional<ValueType> element = read_type()) {
    const ValueType type = read_length(*element);
    return constructed(type, read_arguments());
  }
  const std::string_view word = tokens_.take();
  if (word == "true" || word == "false") return {std::string(word), {Element::kBool}};
  if (!word.empty() && word[0] >= '0' && word[0] <= '9') return number(word);

  const Symbol* symbol = find(word);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::kValue) return symbol->phrase;
  std::vector<Phrase> arguments = read_arguments();
  if (symbol == nullptr) {
    if (std::optional<Phrase> result = builtin_call(word, arguments)) return *result;
    tokens_.reject(fmt::format("there is no function '{}'", word));
  }
  if (arguments.size() != symbol->parameters.size())
    tokens_.reject(fmt::format("'{}' has another number of arguments", word));
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = converted(arguments[i], symbol->parameters[i]);
  return called(symbol->phrase.text, arguments, symbol->phrase.type);
}

}  // namespace rushlight::gpu::wgsl
