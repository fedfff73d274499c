#include "tasks/grammar/characters.h"

#include <algorithm>

#include <fmt/core.h>

#include "support/utf8.h"

namespace rushlight::tasks {
namespace {

bool needs_escape(char32_t code) { return code < ' ' || code == '"' || code == '\\'; }

// What follows the backslash.
std::string escape_of(char code) {
  const size_t at = std::string_view("\"\\\b\f\n\r\t").find(code);
  if (at != std::string_view::npos) return {"\"\\bfnrt"[at]};
  return fmt::format("u{:04x}", static_cast<int>(code));
}

// Cuts the range until each byte varies independently of the others.
void add_utf8_ranges(char32_t low, char32_t high, std::vector<Utf8Range>& out) {
  const auto cut_after = [&](char32_t last) {
    add_utf8_ranges(low, last, out);
    add_utf8_ranges(last + 1, high, out);
  };
  for (const char32_t last : {0x7F, 0x7FF, 0xD7FF, 0xDFFF, 0xFFFF}) {
    if (low <= last && last < high) return cut_after(last);
  }
  if (low >= 0xD800 && low <= 0xDFFF) return;
  for (const char32_t tail : {0x3F, 0xFFF, 0x3FFFF}) {
    if (high < 0x80 || (low | tail) == (high | tail)) break;
    if ((low & tail) != 0) return cut_after(low | tail);
    if ((high & tail) != tail) return cut_after((high & ~tail) - 1);
  }
  out.push_back({to_utf8(low), to_utf8(high)});
}

}  // namespace

CharacterSet complement(CharacterSet set) {
  std::ranges::sort(set);
  CharacterSet result;
  char32_t next = 0;
  for (const auto& [low, high] : set) {
    if (low > next) result.emplace_back(next, low - 1);
    next = std::max<char32_t>(next, high + 1);
  }
  if (next <= kLastCharacter) result.emplace_back(next, kLastCharacter);
  return result;
}

CharacterSet plain_characters() { return complement({{0, 0x1F}, {'"', '"'}, {'\\', '\\'}}); }

std::vector<Utf8Range> utf8_ranges(const CharacterSet& set) {
  std::vector<Utf8Range> result;
  for (const auto& [low, high] : set) add_utf8_ranges(low, high, result);
  return result;
}

Expr character_in(Grammar& grammar, const CharacterSet& set, Escaping escaping) {
  CharacterSet excluded = complement(set);
  std::vector<Expr> escapes;
  for (const auto& [low, high] : complement(excluded)) {
    for (char32_t code = low; escaping == Escaping::kJson && code <= high && code < 0x80; ++code) {
      if (!needs_escape(code)) continue;
      escapes.push_back(grammar.literal(escape_of(static_cast<char>(code))));
      excluded.emplace_back(code, code);
    }
  }
  std::vector<Expr> ways = {grammar.sequence(grammar.literal("\\"), grammar.choice(escapes))};
  for (const auto& [low, high] : utf8_ranges(complement(excluded))) {
    Expr way = kEmpty;
    for (size_t at = low.size(); at-- > 0;)
      way = grammar.sequence(grammar.bytes(low[at], high[at]), way);
    ways.push_back(way);
  }
  return grammar.choice(std::move(ways));
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char byte : text)
    result += needs_escape(static_cast<uint8_t>(byte)) ? '\\' + escape_of(byte) : std::string{byte};
  return result + '"';
}

}  // namespace rushlight::tasks
