#include "tasks/text/character_map.h"

#include <cstring>

#include <utf8proc.h>

#include "support/utf8.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

std::string from_base64(JsonValue value) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::string_view text = value.string();
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t sextet = kDigits.find(digit);
    if (sextet == std::string_view::npos) value.reject("expected base 64");
    bits = bits << 6 | static_cast<uint32_t>(sextet);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

// The fields of a unit, as the darts-clone library packs them.
constexpr uint32_t kIsValue = 1U << 31;
constexpr uint32_t kHasValue = 1U << 8;
uint32_t unit_label(uint32_t unit) { return unit & (kIsValue | 0xFF); }
uint32_t unit_offset(uint32_t unit) { return (unit >> 10) << ((unit & (1U << 9)) != 0 ? 8 : 0); }

}  // namespace

CharacterMap::CharacterMap(JsonValue charsmap) {
  const std::string bytes = from_base64(charsmap);
  uint32_t trie_bytes = 0;
  constexpr size_t kUnit = sizeof(uint32_t);
  if (bytes.size() >= kUnit) std::memcpy(&trie_bytes, bytes.data(), kUnit);
  if (trie_bytes < kUnit || trie_bytes > bytes.size() - kUnit)
    charsmap.reject("expected the size of a trie, and then the trie");
  units_.resize(trie_bytes / kUnit);
  std::memcpy(units_.data(), bytes.data() + kUnit, units_.size() * kUnit);
  replacements_ = bytes.substr(kUnit + units_.size() * kUnit);
  require_utf8(replacements_, "precompiled_charsmap");
}

// That of the shortest prefix which has one.
std::optional<std::string_view> CharacterMap::replacement_for(std::string_view text) const {
  uint32_t at = unit_offset(units_[0]);
  for (const unsigned char byte : text) {
    at ^= byte;
    if (byte == 0 || at >= units_.size() || unit_label(units_[at]) != byte) break;
    const uint32_t unit = units_[at];
    at ^= unit_offset(unit);
    if ((unit & kHasValue) == 0) continue;
    const size_t begin = at < units_.size() ? units_[at] & ~kIsValue : SIZE_MAX;
    if (begin > replacements_.size() || (replacements_[begin] & 0xC0) == 0x80)
      fail("precompiled_charsmap: a rule has no replacement");
    const std::string_view replacement = replacements_.c_str() + begin;
    if (replacement.size() > kMaxReplacementBytes)
      fail("precompiled_charsmap: expected replacements of at most {} bytes", kMaxReplacementBytes);
    return replacement;
  }
  return std::nullopt;
}

// This follows `tokenizers` and not SentencePiece: a rule for the start of a short grapheme
// replaces all of it, and a longer grapheme goes a character at a time.
void CharacterMap::append_grapheme(std::string_view grapheme, std::string& out) const {
  constexpr size_t kMaxShortBytes = 5;
  if (const auto whole = replacement_for(grapheme.size() <= kMaxShortBytes ? grapheme : "")) {
    out += *whole;
    return;
  }
  while (!grapheme.empty()) {
    const std::string_view character = grapheme.substr(0, first_character(grapheme).length);
    out += replacement_for(character).value_or(character);
    grapheme.remove_prefix(character.size());
  }
}

std::string CharacterMap::operator()(std::string_view text) const {
  std::string result;
  size_t begin = 0;
  utf8proc_int32_t previous = 0;
  utf8proc_int32_t state = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = first_character(text.substr(at));
    const auto current = static_cast<utf8proc_int32_t>(code);
    if (at > 0 && utf8proc_grapheme_break_stateful(previous, current, &state)) {
      append_grapheme(text.substr(begin, at - begin), result);
      begin = at;
      state = 0;
    }
    previous = current;
    at += length;
  }
  append_grapheme(text.substr(begin), result);
  return result;
}

}  // namespace rushlight::tasks
