// Colour and progress, which are shown only on a terminal.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace rushlight {

/// The values are the SGR codes of ANSI escape sequences.
enum class Colour : uint8_t { kBold = 1, kRed = 31, kGreen = 32, kYellow = 33 };

/// `text` as it is, unless `stream` is a terminal and NO_COLOR is unset or empty.
std::string coloured(std::string_view text, Colour colour, std::FILE* stream = stdout);

/// Replaces the line of progress on stderr, if that is a terminal. Empty text removes it.
void show_status(std::string_view text);

void print_note(std::string_view text);
void print_error(std::string_view text);

}  // namespace rushlight
