#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "support/json_value.h"

namespace rushlight::tasks {

/// For a character class: what `\w` means to `tokenizers`.
inline constexpr std::string_view kWordCharacters =
    R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

/// A pattern in the dialect of tokenizer.json, which is Oniguruma's.
class Regex {
 public:
  struct Match {
    size_t begin;
    size_t end;
  };

  explicit Regex(std::string_view pattern, bool is_literal = false);
  /// From {"String": ...} or {"Regex": ...}.
  explicit Regex(JsonValue pattern);
  static Regex literal(std::string_view text) { return Regex(text, true); }

  /// `text` must be UTF-8.
  std::vector<Match> find_all(std::string_view text) const;
  std::string replace_all(std::string_view text, std::string_view replacement) const;

 private:
  std::shared_ptr<const void> code_;
};

}  // namespace rushlight::tasks
