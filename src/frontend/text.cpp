#include "frontend/text.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include <fmt/core.h>

#include "os/system.h"
#include "support/utf8.h"

namespace rushlight {
namespace {

size_t character_count(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// To three significant digits, or as a whole number from 100 on.
std::string rounded(double value, std::string_view unit) {
  const int decimals = value < 9.995 ? 2 : (value < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace

std::string printable(std::string_view text, std::string_view kept) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    const bool is_stray = code == kReplacementCharacter && length == 1;
    if ((is_control && kept.find(text[0]) == std::string_view::npos) || is_stray) {
      for (const char byte : text.substr(0, length)) {
        result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      }
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

bool print_text(std::string_view text) {
  const std::string shown = os::is_terminal(stdout) ? printable(text, "\n\t") : std::string(text);
  return std::fwrite(shown.data(), 1, shown.size(), stdout) == shown.size();
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  for (const std::string_view unit : {"KiB", "MiB"}) {
    if (value < 1024) return rounded(value, unit);
    value /= 1024;
  }
  return rounded(value, "GiB");
}

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return rounded(seconds * 1e6, "µs");
  return seconds < 1 ? rounded(seconds * 1e3, "ms") : rounded(seconds, "s");
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::vector<size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], character_count(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - character_count(row[column]), ' ');
      line += "  ";
      line += alignment_[column] == '>' ? padding + row[column] : row[column] + padding;
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace rushlight
