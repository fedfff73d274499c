// Sets of Unicode characters, and the bytes that spell them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tasks/grammar/grammar.h"

namespace rushlight::tasks {

inline constexpr char32_t kLastCharacter = 0x10FFFF;

/// Inclusive ranges, in any order.
using CharacterSet = std::vector<std::pair<char32_t, char32_t>>;

CharacterSet complement(CharacterSet set);

/// Those that a JSON string holds without an escape.
CharacterSet plain_characters();

/// The characters each of whose bytes lies between those of `low` and of `high`.
struct Utf8Range {
  std::string low;
  std::string high;
};

/// Leaves out the surrogates.
std::vector<Utf8Range> utf8_ranges(const CharacterSet& set);

/// With kJson, a character has the shortest spelling that it can have in a JSON string.
enum class Escaping : uint8_t { kNone, kJson };

Expr character_in(Grammar& grammar, const CharacterSet& set, Escaping escaping);

/// `text` as Escaping::kJson spells it, in quotes.
std::string in_quotes(std::string_view text);

}  // namespace rushlight::tasks
