#include "tasks/text/byte_level.h"

#include <algorithm>
#include <array>

#include "support/utf8.h"

namespace rushlight::tasks {
namespace {

// The visible characters of Latin-1 keep their codes. The others take those from 256 on.
constexpr auto kAlphabet = [] {
  std::array<char32_t, 256> codes{};
  char32_t spare = 256;
  for (char32_t byte = 0; byte < codes.size(); ++byte) {
    const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    codes[byte] = is_visible ? byte : spare++;
  }
  return codes;
}();

}  // namespace

std::string to_byte_alphabet(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += to_utf8(kAlphabet[static_cast<unsigned char>(byte)]);
  return text;
}

std::string from_byte_alphabet(std::string_view token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto [code, length] = first_character(rest);
    const auto* found = std::ranges::find(kAlphabet, code);
    if (found == kAlphabet.end()) return std::string(token);
    bytes += static_cast<char>(found - kAlphabet.begin());
    rest.remove_prefix(length);
  }
  return bytes;
}

}  // namespace rushlight::tasks
