#include "tasks/grammar/pattern.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/error.h"
#include "support/utf8.h"
#include "tasks/grammar/regular.h"

namespace rushlight::tasks {
namespace {

constexpr int kMaxGroupDepth = 32;

// A class is read narrowly, with the characters that every dialect gives it, except under a
// negation, where it is read widely, with those that any does.
class PatternReader {
 public:
  PatternReader(Grammar& grammar, std::string_view pattern, Escaping escaping)
      : grammar_(grammar),
        rest_(pattern),
        escaping_(escaping),
        any_text_(grammar.repeat(one_of({{0, kLastCharacter}}))) {}

  Expr read() {
    const Expr result = search(false, 0);
    if (!rest_.empty()) refuse("a bracket that was not opened");
    return result;
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail("\"pattern\" has {}, which is not supported, {} bytes from its end", what, rest_.size());
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take_character() {
    if (rest_.empty()) refuse("an unfinished class or escape");
    const auto [code, length] = first_character(rest_);
    rest_.remove_prefix(length);
    return code;
  }

  std::optional<uint32_t> take_number(int base = 10, size_t digits = 0) {
    uint32_t number = 0;
    const std::string_view text = rest_.substr(0, digits > 0 ? digits : 9);
    const auto length = static_cast<size_t>(
        std::from_chars(text.data(), text.data() + text.size(), number, base).ptr - text.data());
    if (length < std::max<size_t>(digits, 1)) return std::nullopt;
    rest_.remove_prefix(length);
    return number;
  }

  Expr one_of(const CharacterSet& set) { return character_in(grammar_, set, escaping_); }

  void close_group() {
    if (!take(")")) refuse(rest_.empty() ? "an unclosed group" : "an anchor within it");
  }

  // Whole texts, for the pattern itself and for a lookahead at its start.
  Expr search(bool starts_at_start, int depth) {
    if (depth > kMaxGroupDepth) refuse("groups that nest too deeply");
    std::vector<Expr> ways;
    do {
      const bool is_anchored = take("^") || take("\\A") || starts_at_start;
      std::vector<std::pair<Expr, bool>> lookaheads;
      while (is_anchored && (rest_.starts_with("(?=") || rest_.starts_with("(?!"))) {
        const bool is_negative = rest_[2] == '!';
        rest_.remove_prefix(3);
        is_wide_ ^= is_negative;
        lookaheads.emplace_back(search(true, depth + 1), is_negative);
        is_wide_ ^= is_negative;
        close_group();
      }
      const Expr body = terms(depth);
      Expr after = any_text_;
      if (take("$")) after = is_wide_ ? grammar_.optional(one_of({{'\n', '\n'}})) : kEmpty;
      if (rest_.find_first_of("|)") != 0 && !rest_.empty()) refuse("an anchor within it");
      Expr way = grammar_.sequence({is_anchored ? kEmpty : any_text_, body, after});
      for (const auto& [texts, is_negative] : lookaheads)
        way = is_negative ? subtract(grammar_, way, texts) : intersect(grammar_, way, texts);
      ways.push_back(way);
    } while (take("|"));
    return grammar_.choice(std::move(ways));
  }

  Expr terms(int depth) {
    std::vector<Expr> parts;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')' && rest_[0] != '$')
      parts.push_back(quantified(atom(depth)));
    Expr result = kEmpty;
    for (size_t at = parts.size(); at-- > 0;) result = grammar_.sequence(parts[at], result);
    return result;
  }

  Expr quantified(Expr item) {
    uint32_t least = 0;
    uint32_t most = kUnbounded;
    if (take("{")) {
      least = take_number().value_or(kUnbounded);
      most = take(",") ? take_number().value_or(kUnbounded) : least;
      if (least == kUnbounded || least > most || !take("}")) refuse("a malformed count");
    } else if (take("+")) {
      least = 1;
    } else if (take("?")) {
      most = 1;
    } else if (!take("*")) {
      return item;
    }
    take("?");  // A lazy quantifier matches the same texts.
    return grammar_.repeat(item, least, most);
  }

  Expr atom(int depth) {
    if (take("(")) return group(depth + 1);
    if (take("[")) return one_of(bracketed());
    if (take(".")) {
      if (is_wide_) return one_of(complement({{'\n', '\n'}}));
      return one_of(complement({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    }
    if (rest_[0] == '^') refuse("an anchor within it");
    if (std::string_view("*+?{").find(rest_[0]) != std::string_view::npos)
      refuse("a quantifier with nothing to repeat");
    return one_of(member(is_wide_));
  }

  Expr group(int depth) {
    if (depth > kMaxGroupDepth) refuse("groups that nest too deeply");
    if (take("?") && !take(":")) {
      take("P");
      if (!take("<") || take("=") || take("!")) refuse("a flag, or a lookaround not right after ^");
      while (take_character() != '>') {
      }
    }
    std::vector<Expr> ways = {terms(depth)};
    while (take("|")) ways.push_back(terms(depth));
    close_group();
    return grammar_.choice(std::move(ways));
  }

  CharacterSet bracketed() {
    const bool is_negated = take("^");
    if (rest_.starts_with(']')) refuse("an empty class");
    CharacterSet set;
    while (!take("]")) {
      CharacterSet part = member(is_wide_ != is_negated);
      if (!rest_.starts_with("-]") && take("-")) {
        const CharacterSet last = member(false);
        const auto is_one = [](const CharacterSet& each) {
          return each.size() == 1 && each[0].first == each[0].second;
        };
        if (!is_one(part) || !is_one(last) || last < part) refuse("a malformed range");
        part[0].second = last[0].first;
      }
      set.insert(set.end(), part.begin(), part.end());
    }
    return is_negated ? complement(set) : set;
  }

  static CharacterSet named_class(int letter, bool is_wide) {
    if (letter == 's' && !is_wide) return {{'\t', '\r'}, {' ', ' '}};
    if (letter == 's') {
      return {{'\t', '\r'},     {0x1C, ' '},      {0x85, 0x85},     {0xA0, 0xA0},
              {0x1680, 0x1680}, {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F},
              {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    }
    CharacterSet set = {{'0', '9'}};
    if (letter == 'w') set = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    if (is_wide) set.emplace_back(0x80, kLastCharacter);
    return set;
  }

  // A character or an escape.
  CharacterSet member(bool is_wide) {
    const bool is_escape = take("\\");
    char32_t code = take_character();
    if (!is_escape || code >= 0x80 || std::isalnum(static_cast<int>(code)) == 0)
      return {{code, code}};
    const auto letter = static_cast<char>(code);
    if (letter == 'd' || letter == 's' || letter == 'w') return named_class(letter, is_wide);
    if (letter == 'D' || letter == 'S' || letter == 'W')
      return complement(named_class(letter - 'A' + 'a', !is_wide));
    if (const size_t at = std::string_view("tnvfr").find(letter); at != std::string_view::npos) {
      code = '\t' + at;
    } else {
      const std::optional<uint32_t> number =
          letter == 'x' || letter == 'u' ? take_number(16, letter == 'x' ? 2 : 4) : std::nullopt;
      if (!number) refuse(fmt::format("the escape \\{}", letter));
      code = *number;
    }
    return {{code, code}};
  }

  Grammar& grammar_;
  std::string_view rest_;
  Escaping escaping_;
  Expr any_text_;
  bool is_wide_ = false;
};

}  // namespace

Expr texts_matching(Grammar& grammar, std::string_view pattern, Escaping escaping) {
  return PatternReader(grammar, pattern, escaping).read();
}

}  // namespace rushlight::tasks
