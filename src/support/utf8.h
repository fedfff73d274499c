#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace rushlight {

struct Character {
  char32_t code = 0;
  size_t length = 0;  ///< In bytes.
};

/// Stands for a byte that is not part of well-formed UTF-8.
inline constexpr char32_t kReplacementCharacter = 0xFFFD;

/// The first character of `text`, which must not be empty.
Character first_character(std::string_view text);

/// Throws Error unless `text` is well-formed. `what` names it in the message.
void require_utf8(std::string_view text, std::string_view what);

std::string to_utf8(char32_t code);

}  // namespace rushlight
