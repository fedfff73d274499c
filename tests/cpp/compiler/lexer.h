// The tokens of the IR's text form. Every failure is an Error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rushlight {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  /// The next character that is not a space, or 0 at the end.
  char peek();
  /// Takes `token`, which is punctuation or a whole word, if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  std::string_view word();
  int64_t integer();
  double real();
  std::string quoted();

  /// Calls `item` for each entry of a comma-separated list, and takes `close`.
  void list(std::string_view close, const auto& item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    expect(close);
  }

  /// Limits how deeply the parser recurses while it lives.
  class Nesting {
   public:
    explicit Nesting(Lexer& lexer);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --lexer_.depth_; }

   private:
    Lexer& lexer_;
  };

  int line() const;
  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  template <class Number>
  Number number(std::string_view what);

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace rushlight
