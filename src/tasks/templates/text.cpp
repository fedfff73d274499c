#include "tasks/templates/text.h"

#include <algorithm>
#include <array>

#include <utf8proc.h>

#include "support/error.h"
#include "support/utf8.h"

namespace rushlight::tasks::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_cased(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LT;
}

Character last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && !starts_character(text[start])) --start;
  return first_character(text.substr(start));
}

// The character at one end of the range, which must not be empty.
Character at_end(std::string_view text, Range range, bool is_right) {
  const std::string_view part = text.substr(range.begin, range.end - range.begin);
  return is_right ? last_character(part) : first_character(part);
}

// Takes characters off one end of the range while they pass the test.
void shrink(std::string_view text, Range& range, bool is_right, const auto& test) {
  while (range.begin < range.end) {
    const auto [code, length] = at_end(text, range, is_right);
    spend();
    if (!test(code)) return;
    if (is_right) {
      range.end -= length;
    } else {
      range.begin += length;
    }
  }
}

// Pays for the bytes that agree, which a search may compare many times over.
bool matches_at(std::string_view text, size_t at, std::string_view sought) {
  const auto differing = std::ranges::mismatch(sought, text.substr(at)).in1;
  spend(1 + (differing - sought.begin()) / 16);
  return differing == sought.end();
}

std::string in_upper_case(char32_t code, bool is_title) {
  const auto point = static_cast<utf8proc_int32_t>(code);
  if (category_of(code) == UTF8PROC_CATEGORY_LU && !is_title) return to_utf8(code);
  // Those that become several letters, such as ß and the ligatures, also fold to several.
  std::array<utf8proc_int32_t, 4> folded = {};
  int unused = 0;
  const auto count =
      utf8proc_decompose_char(point, folded.data(), folded.size(), UTF8PROC_CASEFOLD, &unused);
  if (count <= 1 || count > std::ssize(folded) || category_of(code) == UTF8PROC_CATEGORY_LU)
    return to_utf8(is_title ? utf8proc_totitle(point) : utf8proc_toupper(point));
  std::string result;
  for (int i = 0; i < count; ++i)
    result += to_utf8(is_title && i > 0 ? folded[i] : utf8proc_toupper(folded[i]));
  return result;
}

std::string in_lower_case(char32_t code, bool ends_word) {
  if (code == U'İ') return "i\u0307";
  if (code == U'Σ' && ends_word) return "ς";
  return to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

}  // namespace

Origin Text::origin() const {
  spend(1 + size() / 16);
  return size() == 0 ? Origin::kTemplate : std::ranges::max(traced_.origins);
}

void Text::make_room(size_t bytes) {
  if (bytes > kMaxTextBytes - size()) fail("a text has more than {} MiB", kMaxTextBytes >> 20);
  spend_on_bytes(bytes);
  charge_.grow(2 * bytes);
}

void Text::append(std::string_view bytes, Origin origin) {
  make_room(bytes.size());
  traced_.bytes += bytes;
  traced_.origins.resize(size(), origin);
}

void Text::append(const Text& other, size_t begin, size_t end) {
  end = std::min(end, other.size());
  make_room(end - begin);
  traced_.bytes.append(other.traced_.bytes, begin, end - begin);
  const Origin* origins = other.traced_.origins.data();
  traced_.origins.insert(traced_.origins.end(), origins + begin, origins + end);
}

Text Text::part(size_t begin, size_t end) const {
  Text result;
  result.append(*this, begin, end);
  return result;
}

size_t count_characters(std::string_view text) {
  spend_on_bytes(text.size());
  return std::ranges::count_if(text, [](char byte) { return starts_character(byte); });
}

void for_each_character(std::string_view text, const std::function<void(char32_t, Range)>& visit) {
  spend_on_characters(text.size());
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = first_character(text.substr(at));
    visit(code, {at, at + length});
    at += length;
  }
}

bool is_white_space(char32_t code) {
  if (code < 0x80) return (code >= 9 && code <= 13) || (code >= 0x1C && code <= 0x20);
  return code == 0x85 ||
         (category_of(code) >= UTF8PROC_CATEGORY_ZS && category_of(code) <= UTF8PROC_CATEGORY_ZP);
}

// The categories of separators and controls come last.
bool is_printable(char32_t code) {
  return code == ' ' ||
         (category_of(code) != UTF8PROC_CATEGORY_CN && category_of(code) < UTF8PROC_CATEGORY_ZS);
}

size_t find_in(std::string_view text, std::string_view sought, size_t from) {
  if (sought.empty()) return from <= text.size() ? from : kNowhere;
  while (from < text.size()) {
    const size_t at = text.find(sought[0], from);
    spend((std::min(at, text.size()) - from) / 256);
    if (at == kNowhere || matches_at(text, at, sought)) return at;
    from = at + 1;
  }
  return kNowhere;
}

size_t find_last_in(std::string_view text, std::string_view sought) {
  if (sought.empty()) return text.size();
  for (size_t end = text.size(); end > 0;) {
    const size_t at = text.rfind(sought[0], end - 1);
    spend((at == kNowhere ? end : end - at) / 16);
    if (at == kNowhere || matches_at(text, at, sought)) return at;
    end = at;
  }
  return kNowhere;
}

Range stripped(std::string_view text, Sides sides, std::optional<std::string_view> characters) {
  const auto goes = [&](char32_t code) {
    return characters ? find_in(*characters, to_utf8(code)) != kNowhere : is_white_space(code);
  };
  Range range = {0, text.size()};
  if (sides != Sides::kRight) shrink(text, range, false, goes);
  if (sides != Sides::kLeft) shrink(text, range, true, goes);
  return range;
}

std::vector<Range> split(std::string_view text, std::optional<std::string_view> separator,
                         int64_t most, bool is_from_right) {
  if (separator && separator->empty()) fail("cannot split at an empty separator");
  std::vector<Range> parts;
  Range rest = {0, text.size()};
  while (true) {
    if (!separator) shrink(text, rest, is_from_right, is_white_space);
    if (std::ssize(parts) == most) break;
    if (parts.size() == kMaxItems) fail("a list has more than {} items", kMaxItems);
    const Range before = rest;
    Range cut = {};
    if (separator) {
      const size_t at = is_from_right ? find_last_in(text.substr(0, rest.end), *separator)
                                      : find_in(text, *separator, rest.begin);
      if (at == kNowhere) break;
      cut = {at, at + separator->size()};
    } else {
      if (rest.begin == rest.end) break;
      shrink(text, rest, is_from_right, std::not_fn(is_white_space));
      cut = is_from_right ? Range{rest.end, rest.end} : Range{rest.begin, rest.begin};
    }
    const Range left = {before.begin, cut.begin};
    const Range right = {cut.end, before.end};
    parts.push_back(is_from_right ? right : left);
    rest = is_from_right ? left : right;
  }
  if (separator || rest.begin < rest.end) parts.push_back(rest);
  if (is_from_right) std::ranges::reverse(parts);
  return parts;
}

std::vector<Range> split_lines(std::string_view text) {
  constexpr std::u32string_view kBreaks = U"\n\v\f\r\x1c\x1d\x1e\x85\u2028\u2029";
  std::vector<Range> lines;
  size_t start = 0;
  for_each_character(text, [&](char32_t code, Range range) {
    if (kBreaks.find(code) == kNowhere) return;
    if (lines.size() == kMaxItems) fail("a list has more than {} items", kMaxItems);
    if (!text.substr(0, range.end).ends_with("\r\n")) lines.push_back({start, range.begin});
    start = range.end;
  });
  if (start < text.size()) lines.push_back({start, text.size()});
  return lines;
}

Text replaced(const Text& text, std::string_view sought, const Text& replacement, int64_t most) {
  Text result;
  size_t done = 0;
  for (size_t from = 0; most != 0; most -= most > 0 ? 1 : 0) {
    const size_t at = find_in(text.view(), sought, from);
    if (at == kNowhere) break;
    result.append(text, done, at);
    result.append(replacement);
    done = from = at + sought.size();
    if (sought.empty())
      from += at < text.size() ? first_character(text.view().substr(at)).length : 1;
  }
  result.append(text, done);
  return result;
}

Text recased(const Text& text, Case wanted) {
  constexpr std::u32string_view kBeforeWords = U"-({[<";
  Text result;
  char32_t previous = ' ';
  for_each_character(text.view(), [&](char32_t code, Range range) {
    const bool starts_word = is_white_space(previous) || kBeforeWords.find(previous) != kNowhere;
    const bool is_title = (wanted == Case::kCapitalized && range.begin == 0) ||
                          (wanted == Case::kTitle && !is_cased(previous));
    const bool is_upper = wanted == Case::kUpper || (wanted == Case::kWords && starts_word);
    const std::string_view rest = text.view().substr(range.end);
    const bool ends_word =
        is_cased(previous) && (rest.empty() || !is_cased(first_character(rest).code));
    result.append(
        is_title || is_upper ? in_upper_case(code, is_title) : in_lower_case(code, ends_word),
        text.origin_at(range.begin));
    previous = code;
  });
  return result;
}

Text html_escaped(const Text& text) {
  constexpr std::string_view kSigns = "&<>'\"";
  constexpr std::array<std::string_view, 5> kEntities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text result;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t sign = kSigns.find(text.view()[at]);
    result.append(sign == kNowhere ? text.view().substr(at, 1) : kEntities[sign],
                  text.origin_at(at));
  }
  return result;
}

}  // namespace rushlight::tasks::jinja
