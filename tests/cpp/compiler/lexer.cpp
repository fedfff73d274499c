#include "compiler/lexer.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/error.h"

namespace rushlight {
namespace {

constexpr int kMaxDepth = 500;

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

}  // namespace

char Lexer::peek() {
  at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
  return at_ < text_.size() ? text_[at_] : '\0';
}

bool Lexer::accept(std::string_view token) {
  peek();
  const std::string_view rest = text_.substr(at_);
  const bool word_goes_on = is_word_character(token.back()) && rest.size() > token.size() &&
                            is_word_character(rest[token.size()]);
  if (!rest.starts_with(token) || word_goes_on) return false;
  at_ += token.size();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) unexpected(fmt::format("'{}'", token));
}

std::string_view Lexer::word() {
  if (!is_word_character(peek())) unexpected("a name");
  const size_t start = at_;
  while (at_ < text_.size() && is_word_character(text_[at_])) ++at_;
  return text_.substr(start, at_ - start);
}

template <class Number>
Number Lexer::number(std::string_view what) {
  peek();
  Number value{};
  const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
  if (error != std::errc()) unexpected(what);
  at_ = static_cast<size_t>(end - text_.data());
  return value;
}

int64_t Lexer::integer() { return number<int64_t>("an integer"); }
double Lexer::real() { return number<double>("a number"); }

std::string Lexer::quoted() {
  expect("\"");
  std::string text;
  for (; at_ < text_.size() && text_[at_] != '"'; ++at_) {
    const bool is_escaped = text_[at_] == '\\' && at_ + 1 < text_.size();
    if (is_escaped) ++at_;
    text += is_escaped && text_[at_] == 'n' ? '\n' : text_[at_];
  }
  expect("\"");
  return text;
}

Lexer::Nesting::Nesting(Lexer& lexer) : lexer_(lexer) {
  if (++lexer.depth_ > kMaxDepth) fail("expected nesting at most {} deep", kMaxDepth);
}

int Lexer::line() const {
  return 1 + static_cast<int>(std::ranges::count(text_.substr(0, at_), '\n'));
}

void Lexer::unexpected(std::string_view wanted) const {
  constexpr size_t kShown = 16;
  const std::string_view next = text_.substr(at_, kShown);
  if (next.empty()) fail("expected {}, found the end", wanted);
  fail("expected {}, found '{}'", wanted, next.substr(0, next.find('\n')));
}

}  // namespace rushlight
