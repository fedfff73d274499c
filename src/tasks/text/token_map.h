#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "rushlight/tokenizer.h"
#include "support/json_value.h"

namespace rushlight::tasks {

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};

/// Can be searched by a string_view.
template <class Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

inline constexpr Token kMaxVocabulary = 1 << 22;

inline Token token_id(JsonValue id) {
  if (id.integer() < 0 || id.integer() >= kMaxVocabulary)
    id.reject("expected an id from 0 to 4194303");
  return id.integer();
}

/// Calls `visit(text, id)`. A vocabulary is an object of ids, or Unigram's list of texts and
/// scores.
void for_each_token(JsonValue vocabulary, const auto& visit) {
  if (vocabulary.size() > kMaxVocabulary) vocabulary.reject("expected at most 4194304 tokens");
  Token position = 0;
  for (const JsonValue entry : vocabulary) {
    if (vocabulary.kind() == JsonValue::Kind::kObject) {
      visit(entry.key(), token_id(entry));
    } else {
      visit(entry.at(0).string(), position++);
    }
  }
}

}  // namespace rushlight::tasks
