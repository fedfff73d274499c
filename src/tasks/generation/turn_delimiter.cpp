#include "tasks/generation/turn_delimiter.h"

#include <algorithm>
#include <cctype>

#include "tasks/templates/text.h"

namespace rushlight::tasks {
namespace {

constexpr std::string_view kSpaces = " \t\n\v\f\r";

std::string_view leading_space(std::string_view text) {
  return text.substr(0, text.find_first_not_of(kSpaces));
}

std::string_view trailing_space(std::string_view text) {
  return text.substr(text.find_last_not_of(kSpaces) + 1);
}

bool breaks_line(std::string_view space) {
  return space.find_first_of("\n\r") != std::string_view::npos;
}

bool is_one_word(std::string_view left, std::string_view right) {
  const auto is_in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  return !left.empty() && !right.empty() && is_in_word(left.back()) && is_in_word(right.front());
}

}  // namespace

TurnDelimiter::TurnDelimiter(std::string_view text) : leading_(leading_space(text)) {
  text.remove_prefix(leading_.size());
  trailing_ = trailing_space(text);
  core_ = text.substr(0, text.size() - trailing_.size());
}

bool TurnDelimiter::is_spelled(std::string_view prompt, size_t begin, size_t end,
                               bool is_exact) const {
  if (core_.empty() || begin == end) return false;
  const size_t overhang = core_.size() - 1;
  const std::string_view searched = prompt.substr(0, end + overhang);
  for (size_t at = jinja::find_in(searched, core_, begin - std::min(begin, overhang));
       at != std::string_view::npos; at = jinja::find_in(searched, core_, at + 1)) {
    const std::string_view before = prompt.substr(0, at);
    jinja::spend_on_bytes(leading_.size());
    if (is_exact && !before.ends_with(leading_)) continue;
    if (fits_between(before, prompt.substr(at + core_.size()))) return true;
  }
  return false;
}

bool TurnDelimiter::fits_between(std::string_view before, std::string_view after) const {
  const std::string_view space_before = trailing_space(before);
  const std::string_view space_after = leading_space(after);
  jinja::spend_on_characters(leading_.size() + space_before.size() + space_after.size() +
                             trailing_.size());
  if (breaks_line(leading_) && !breaks_line(space_before)) return false;
  if (breaks_line(trailing_) && !breaks_line(space_after)) return false;
  return (leading_.empty() || !is_one_word(before, core_)) &&
         (trailing_.empty() || !is_one_word(core_, after));
}

}  // namespace rushlight::tasks
