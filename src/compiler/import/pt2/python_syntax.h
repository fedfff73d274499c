// Parses Python expressions. Sizes, range keys and guards are each written in a dialect of them.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rushlight::pt2 {

struct Syntax {
  enum class Kind : uint8_t {
    kNumber,     ///< `text` as written.
    kString,     ///< `text` without its quotes.
    kName,       ///< `text`.
    kAttribute,  ///< children[0].text
    kIndex,      ///< children[0][children[1]]
    kCall,       ///< children[0](children[1], ...). Keyword arguments are left out.
    kPrefix,     ///< The operator `text` before children[0].
    kInfix,      ///< The operator `text` between two children, or more if it is associative.
  };

  Kind kind = Kind::kName;
  std::string text;
  std::vector<Syntax> children;
  int height = 1;  ///< The parser bounds it, so that trees can be walked recursively.
};

/// None unless all of `text` is a number of type T.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T value;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Throws Error.
Syntax parse_python(std::string_view text);

/// Python text with no needless parentheses.
std::string to_python(const Syntax& syntax);

}  // namespace rushlight::pt2
