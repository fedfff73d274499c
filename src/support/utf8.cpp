#include "support/utf8.h"

#include <array>

#include <utf8proc.h>

#include "support/error.h"

namespace rushlight {

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (length < 0) return {kReplacementCharacter, 1};
  return {static_cast<char32_t>(code), static_cast<size_t>(length)};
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
  std::array<utf8proc_uint8_t, 4> bytes;
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + length};
}

}  // namespace rushlight
