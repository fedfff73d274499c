#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json_value.h"

namespace rushlight::tasks {

/// SentencePiece's normalization rules, which tokenizer.json calls Precompiled: a double-array trie
/// from characters, or short sequences of them, to their replacements.
class CharacterMap {
 public:
  /// `charsmap` is in base 64.
  explicit CharacterMap(JsonValue charsmap);

  std::string operator()(std::string_view text) const;

 private:
  std::optional<std::string_view> replacement_for(std::string_view text) const;
  void append_grapheme(std::string_view grapheme, std::string& out) const;

  std::vector<uint32_t> units_;
  std::string replacements_;  // Each ends with a zero byte.
};

}  // namespace rushlight::tasks
