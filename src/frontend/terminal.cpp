#include "frontend/terminal.h"

#include <cstdlib>

#include <fmt/core.h>

#include "frontend/text.h"
#include "os/system.h"

namespace rushlight {
namespace {

bool has_status = false;

bool takes_escapes(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  return os::is_terminal(stream) && (kind == nullptr || std::string_view(kind) != "dumb");
}

// Not with fmt, which throws if stderr is closed.
void print_message(std::string_view label, Colour colour, std::string_view text) {
  show_status("");
  std::fprintf(stderr, "%s %s\n", coloured(label, colour, stderr).c_str(),
               printable(text, "\n").c_str());
}

}  // namespace

std::string coloured(std::string_view text, Colour colour, std::FILE* stream) {
  const char* refusal = std::getenv("NO_COLOR");
  if ((refusal != nullptr && *refusal != '\0') || !takes_escapes(stream)) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

void show_status(std::string_view text) {
  if ((text.empty() && !has_status) || !takes_escapes(stderr)) return;
  has_status = !text.empty();
  std::fprintf(stderr, "\r\x1b[K%s", printable(text).c_str());
}

void print_note(std::string_view text) { print_message("note:", Colour::kYellow, text); }
void print_error(std::string_view text) { print_message("error:", Colour::kRed, text); }

}  // namespace rushlight
