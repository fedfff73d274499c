#include "compiler/import/pt2/python_syntax.h"

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/limits.h"

namespace rushlight::pt2 {
namespace {

using SyntaxKind = Syntax::Kind;

// Python's precedences, from loosest to tightest. A conditional is read as (a if b) else c.
constexpr int kNotPrecedence = 5;
constexpr int kSignPrecedence = 13;
constexpr int kPowerPrecedence = 14;
constexpr int kAtomPrecedence = 15;
constexpr std::pair<std::string_view, int> kInfixPrecedences[] = {
    {"else", 1}, {"if", 2},
    {"or", 3},   {"and", 4},
    {"==", 6},   {"!=", 6},
    {"<=", 6},   {">=", 6},
    {"<", 6},    {">", 6},
    {"|", 7},    {"^", 8},
    {"&", 9},    {"<<", 10},
    {">>", 10},  {"+", 11},
    {"-", 11},   {"*", 12},
    {"/", 12},   {"//", 12},
    {"%", 12},   {"**", kPowerPrecedence}};

/// Zero if `token` is not an infix operator.
int infix_precedence(std::string_view token) {
  for (const auto& [name, precedence] : kInfixPrecedences) {
    if (name == token) return precedence;
  }
  return 0;
}

int precedence_of(const Syntax& syntax) {
  if (syntax.kind == SyntaxKind::kInfix) return infix_precedence(syntax.text);
  if (syntax.kind == SyntaxKind::kPrefix)
    return syntax.text == "not" ? kNotPrecedence : kSignPrecedence;
  return kAtomPrecedence;
}

bool is_associative(std::string_view op) {
  return op == "+" || op == "*" || op == "and" || op == "or";
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_letter(char c) {
  const bool is_unicode = static_cast<unsigned char>(c) >= 0x80;
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_unicode;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) { advance(); }

  Syntax parse() {
    Syntax result = expression(1, 0);
    if (!token_.empty()) reject("expected an operator");
    return result;
  }

 private:
  [[noreturn]] void reject(std::string_view problem) const {
    fail("cannot parse the formula \"{:.100}\" at column {}: {}", text_, start_ + 1, problem);
  }

  char peek(size_t at) const { return at < text_.size() ? text_[at] : '\0'; }

  size_t end_of_token() const {
    const char first = text_[start_];
    size_t end = start_ + 1;
    if (is_letter(first)) {
      while (is_letter(peek(end)) || is_digit(peek(end))) ++end;
    } else if (is_digit(first)) {
      while (is_digit(peek(end)) || peek(end) == '.') ++end;
      if (peek(end) == 'e') end += peek(end + 1) == '-' || peek(end + 1) == '+' ? 2 : 1;
      while (is_digit(peek(end))) ++end;
    } else if (first == '\'' || first == '"') {
      for (; peek(end) != first; end += peek(end) == '\\' ? 2 : 1) {
        if (end >= text_.size()) reject("the string is not closed");
      }
      ++end;
    } else if (end < text_.size() && infix_precedence(text_.substr(start_, 2)) != 0) {
      ++end;
    }
    return end;
  }

  /// Returns the token that it leaves. The token after the last is empty.
  std::string_view advance() {
    if (++token_count_ > kMaxFormulaTerms) reject("it is too long");
    start_ = std::min(text_.find_first_not_of(" \t\r\n", start_ + token_.size()), text_.size());
    const size_t size = start_ == text_.size() ? 0 : end_of_token() - start_;
    return std::exchange(token_, text_.substr(start_, size));
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject(fmt::format("expected '{}'", token));
  }

  void adopt(Syntax& parent, Syntax child) const {
    parent.height = std::max(parent.height, child.height + 1);
    if (parent.height > kMaxFormulaDepth) reject("it is nested too deeply");
    parent.children.push_back(std::move(child));
  }

  /// Makes `syntax` the first child of a new node that takes its place.
  void wrap(Syntax& syntax, SyntaxKind kind, std::string_view text = {}) const {
    Syntax parent{kind, std::string(text)};
    adopt(parent, std::move(syntax));
    syntax = std::move(parent);
  }

  Syntax expression(int min_precedence, int depth) {
    if (depth > kMaxFormulaDepth) reject("it is nested too deeply");
    Syntax left;
    if (token_ == "-" || token_ == "~" || token_ == "not") {
      const std::string_view op = advance();
      left = expression(op == "not" ? kNotPrecedence : kSignPrecedence, depth + 1);
      wrap(left, SyntaxKind::kPrefix, op);
    } else {
      left = atom(depth);
      while (read_suffix(left, depth)) {
      }
    }
    while (infix_precedence(token_) >= min_precedence) {
      const std::string_view op = advance();
      const bool continues =
          left.kind == SyntaxKind::kInfix && left.text == op && is_associative(op);
      if (!continues) wrap(left, SyntaxKind::kInfix, op);
      adopt(left, expression(op == "**" ? kSignPrecedence : infix_precedence(op) + 1, depth + 1));
    }
    return left;
  }

  Syntax atom(int depth) {
    if (accept("(")) {
      Syntax inner = expression(1, depth + 1);
      expect(")");
      return inner;
    }
    const char first = peek(start_);
    if (is_digit(first)) return {SyntaxKind::kNumber, std::string(advance())};
    if (is_letter(first)) return {SyntaxKind::kName, std::string(advance())};
    if (first != '\'' && first != '"') reject("expected a value");
    const std::string_view quoted = advance();
    Syntax string{SyntaxKind::kString};
    for (size_t i = 1; i + 1 < quoted.size(); ++i) {
      if (quoted[i] == '\\' && (quoted[i + 1] == '\\' || quoted[i + 1] == first)) ++i;
      string.text += quoted[i];
    }
    return string;
  }

  bool read_suffix(Syntax& value, int depth) {
    if (accept(".")) {
      if (!is_letter(peek(start_))) reject("expected a name");
      wrap(value, SyntaxKind::kAttribute, advance());
    } else if (accept("[")) {
      wrap(value, SyntaxKind::kIndex);
      adopt(value, expression(1, depth + 1));
      expect("]");
    } else if (accept("(")) {
      wrap(value, SyntaxKind::kCall);
      while (token_ != ")") {
        Syntax argument = expression(1, depth + 1);
        if (accept("=")) {
          expression(1, depth + 1);
        } else {
          adopt(value, std::move(argument));
        }
        if (!accept(",")) break;
      }
      expect(")");
    } else {
      return false;
    }
    return true;
  }

  std::string_view text_;
  size_t token_count_ = 0;
  std::string_view token_;
  size_t start_ = 0;
};

std::string operand_text(const Syntax& syntax, int min_precedence) {
  const std::string text = to_python(syntax);
  return precedence_of(syntax) < min_precedence ? fmt::format("({})", text) : text;
}

}  // namespace

Syntax parse_python(std::string_view text) { return Parser(text).parse(); }

std::string to_python(const Syntax& syntax) {
  const std::vector<Syntax>& children = syntax.children;
  if (syntax.kind == SyntaxKind::kString) return fmt::format("'{}'", syntax.text);
  if (children.empty()) return syntax.text;

  const int precedence = precedence_of(syntax);
  // Products and quotients keep their parentheses among each other: `(a // 2) * b` reads better.
  const bool is_loose = precedence < infix_precedence("*") || syntax.kind != SyntaxKind::kInfix;
  std::string text = operand_text(children[0], is_loose ? precedence : precedence + 1);
  switch (syntax.kind) {
    case SyntaxKind::kAttribute: return fmt::format("{}.{}", text, syntax.text);
    case SyntaxKind::kIndex: return fmt::format("{}[{}]", text, to_python(children[1]));
    case SyntaxKind::kPrefix: return (syntax.text == "not" ? "not " : syntax.text) + text;
    case SyntaxKind::kCall:
      text += '(';
      for (size_t i = 1; i < children.size(); ++i) {
        text += fmt::format("{}{}", i > 1 ? ", " : "", to_python(children[i]));
      }
      return text + ')';
    default:
      for (size_t i = 1; i < children.size(); ++i) {
        text += fmt::format(" {} {}", syntax.text, operand_text(children[i], precedence + 1));
      }
      return text;
  }
}

}  // namespace rushlight::pt2
