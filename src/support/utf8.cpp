#include "support/utf8.h"

#include <array>
#include <bit>

#include "support/error.h"

namespace rushlight {

Character first_character(std::string_view text) {
  constexpr Character kStray = {kReplacementCharacter, 1};
  // A code below the entry for its length has a shorter encoding, which makes this one invalid.
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};

  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return {lead, 1};
  if (length == 1 || length > 4 || length > text.size()) return kStray;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return kStray;
    code = code << 6 | (byte & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeast[length] || code > 0x10FFFF || is_surrogate ? kStray
                                                                  : Character{code, length};
}

void require_utf8(std::string_view text, std::string_view what) {
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = first_character(text.substr(at));
    if (code == kReplacementCharacter && length == 1) {
      fail("{}: expected UTF-8, found the byte 0x{:02x} at offset {}; convert it first", what,
           static_cast<unsigned char>(text[at]), at);
    }
    at += length;
  }
}

std::string to_utf8(char32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  std::string bytes(code < 0x800 ? 2 : (code < 0x10000 ? 3 : 4), '\0');
  for (size_t i = bytes.size() - 1; i > 0; --i, code >>= 6)
    bytes[i] = static_cast<char>(0x80 | (code & 0x3F));
  bytes[0] = static_cast<char>(0xFF00 >> bytes.size() | code);
  return bytes;
}

}  // namespace rushlight
