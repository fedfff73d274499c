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

inline Token token_id(JsonValue id) {
  constexpr Token kMaxTokens = 1 << 22;
  if (id.integer() < 0 || id.integer() >= kMaxTokens) id.reject("expected an id from 0 to 4194303");
  return id.integer();
}

}  // namespace rushlight::tasks
