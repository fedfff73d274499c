#include "tasks/text/characters.h"

#include <algorithm>
#include <initializer_list>

#include <utf8proc.h>

#include "support/utf8.h"
#include "tasks/text/bert_classes.h"

namespace rushlight::tasks {
namespace {

bool is_in_ranges(char32_t code, std::span<const CodeRange> sorted) {
  const auto range = std::ranges::lower_bound(sorted, code, {}, &CodeRange::last);
  return range != sorted.end() && code >= range->first;
}

bool is_among(char32_t code, std::initializer_list<CodeRange> sorted) {
  return is_in_ranges(code, sorted);
}

bool has_category(char32_t code, std::initializer_list<utf8proc_category_t> categories) {
  return std::ranges::count(categories, utf8proc_category(static_cast<utf8proc_int32_t>(code))) > 0;
}

// `append(code, bytes, out)` adds what becomes of one character.
std::string for_each_character(std::string_view text, const auto& append) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    const auto [code, length] = byte < 0x80 ? Character{byte, 1} : first_character(text);
    append(code, text.substr(0, length), result);
    text.remove_prefix(length);
  }
  return result;
}

}  // namespace

bool is_white_space(char32_t code) {
  return is_among(code, {{'\t', '\r'}, {0x85}}) ||
         has_category(code, {UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZL, UTF8PROC_CATEGORY_ZP});
}

std::string lower_cased(std::string_view text) {
  return for_each_character(text, [](char32_t code, std::string_view bytes, std::string& out) {
    const auto lower = static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
    if (lower == code) {
      out += bytes;
    } else {  // A dotted capital I is the only letter that becomes two characters.
      out += code == U'\u0130' ? "i\u0307" : to_utf8(lower);
    }
  });
}

std::string without_marks(std::string_view text) {
  return for_each_character(text, [](char32_t code, std::string_view bytes, std::string& out) {
    if (!has_category(code, {UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MC, UTF8PROC_CATEGORY_ME}))
      out += bytes;
  });
}

std::string without_nonspacing_marks(std::string_view text) {
  return for_each_character(text, [](char32_t code, std::string_view bytes, std::string& out) {
    if (code < 0x80 || !is_in_ranges(code, bert_nonspacing_marks())) out += bytes;
  });
}

std::string cleaned_for_bert(std::string_view text) {
  return for_each_character(text, [](char32_t code, std::string_view bytes, std::string& out) {
    if (!is_in_ranges(code, bert_dropped_characters())) out += is_white_space(code) ? " " : bytes;
  });
}

std::string cleaned_for_nmt(std::string_view text) {
  return for_each_character(text, [](char32_t code, std::string_view bytes, std::string& out) {
    if (is_among(code, {{0x1, 0x8}, {0xB}, {0xE, 0x1F}, {0x7F}, {0x8F}, {0x9F}})) return;
    const bool is_blank =
        is_among(code, {{'\t', '\r'}, {0x1680}, {0x200B, 0x200F}, {0x2028, 0x2029}}) ||
        is_among(code, {{U'▁'}, {0xFEFF}, {kReplacementCharacter}});
    out += is_blank ? " " : bytes;
  });
}

std::string with_spaces_around_ideographs(std::string_view text) {
  return for_each_character(text, [](char32_t code, std::string_view bytes, std::string& out) {
    // The blocks of CJK ideographs that `tokenizers` knows.
    if (is_among(code, {{0x3400, 0x4DBF}, {0x4E00, 0x9FFF}, {0xF900, 0xFAFF}}) ||
        is_among(code, {{0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}}) ||
        is_among(code, {{0x2F800, 0x2FA1F}})) {
      out.append(" ").append(bytes).append(" ");
    } else {
      out += bytes;
    }
  });
}

}  // namespace rushlight::tasks
