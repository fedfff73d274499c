#include "tasks/text/normalizer.h"

#include <algorithm>
#include <cstdlib>

#include <utf8proc.h>

#include "support/utf8.h"
#include "tasks/text/character_map.h"
#include "tasks/text/characters.h"
#include "tasks/text/regex.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

// Putting a run of combining marks in order takes time that is quadratic in its length.
void refuse_long_runs_of_marks(std::string_view text) {
  for (size_t run = 0; !text.empty();) {
    const auto [code, length] = first_character(text);
    text.remove_prefix(length);
    const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
    // Two modifier letters decompose into marks.
    const bool is_mark = category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
                         code == 0xFF9E || code == 0xFF9F;
    run = is_mark ? run + 1 : 0;
    if (run > kMaxCombiningMarks)
      fail("expected at most {} combining marks in a row, found more", kMaxCombiningMarks);
  }
}

std::string in_normal_form(std::string_view text, int form) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; }))
    return std::string(text);
  refuse_long_runs_of_marks(text);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form));  // NOLINT(*EnumCast*)
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (length < 0) fail("cannot normalize the text: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(bytes), static_cast<size_t>(length)};
}

bool is_letter(char byte) { return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'); }

// Normalizes markup and plain ranges separately. An accent at the start of a range combines with a
// letter before it, as in the whole text. It never combines with a symbol, since a message could
// otherwise turn a marker's ">" into "≯".
MarkedText rewritten(const MarkedText& marked, const Normalizer::Rewrite& rewrite) {
  const std::string_view text = marked.text();
  MarkedText result;
  for (size_t begin = 0, at = 0; at < text.size();) {
    const bool is_markup = marked.is_markup(at, at + 1);
    size_t end = at = marked.range_end(at);
    if (end < text.size() && is_letter(text[end - 1]) &&
        !rewrite(text.substr(end - 1, marked.range_end(end) - end + 1))
             .starts_with(rewrite(text.substr(end - 1, 1))))
      --end;
    result.append(rewrite(text.substr(begin, end - begin)), is_markup);
    begin = end;
  }
  return result;
}

MarkedText replaced(const MarkedText& marked, const Regex& pattern, std::string_view content) {
  MarkedText result;
  size_t done = 0;
  for (const auto [begin, end] : pattern.find_all(marked.text())) {
    result.append(marked, done, begin);
    result.append(content, begin < end && marked.is_markup(begin, end));
    done = end;
  }
  result.append(marked, done, marked.text().size());
  return result;
}

MarkedText stripped(const MarkedText& marked, bool strips_left, bool strips_right) {
  const std::string_view text = marked.text();
  size_t begin = text.size();
  size_t end = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, length] = first_character(text.substr(at));
    if (!is_white_space(code)) {
      begin = std::min(begin, at);
      end = at + length;
    }
    at += length;
  }
  if (!strips_left) begin = 0;
  if (!strips_right) end = text.size();
  MarkedText result;
  if (begin < end) result.append(marked, begin, end);
  return result;
}

}  // namespace

Normalizer::Normalizer(JsonValue tokenizer) {
  for (const JsonValue stage : stages_of(tokenizer.find("normalizer"), "normalizers")) {
    const std::string_view type = stage["type"].string();
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      const int form = (type.ends_with('C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                       (type.starts_with("NFK") ? UTF8PROC_COMPAT : 0);
      add([form](std::string_view text) { return in_normal_form(text, form); });
    } else if (type == "BertNormalizer") {
      add_bert(stage);
    } else if (type == "Precompiled") {
      add(CharacterMap(stage["precompiled_charsmap"]));
    } else if (type == "Lowercase") {
      add(lower_cased);
    } else if (type == "StripAccents") {
      add_filter(without_marks);
    } else if (type == "Nmt") {
      add_filter(cleaned_for_nmt);
    } else if (type == "Strip") {
      const bool left = flag(stage, "strip_left");
      const bool right = flag(stage, "strip_right");
      stages_.push_back(
          {[=](const MarkedText& text) { return stripped(text, left, right); }, left});
    } else if (type == "Prepend") {
      stages_.push_back({[prefix = replacement_in(stage["prepend"])](const MarkedText& text) {
        MarkedText result(prefix, false);
        result.append(text, 0, text.text().size());
        return result;
      }});
    } else if (type == "Replace") {
      stages_.push_back(
          {[pattern = Regex(stage["pattern"]), content = replacement_in(stage["content"])](
               const MarkedText& text) { return replaced(text, pattern, content); }});
    } else {
      unsupported("normalizer", stage,
                  "NFC, NFD, NFKC, NFKD, BertNormalizer, Precompiled, Lowercase, StripAccents, "
                  "Nmt, Strip, Prepend or Replace");
    }
  }
}

void Normalizer::add(Rewrite rewrite, bool may_drop_start) {
  stages_.push_back(
      {[rewrite = std::move(rewrite)](const MarkedText& text) { return rewritten(text, rewrite); },
       may_drop_start});
}

void Normalizer::add_bert(JsonValue stage) {
  const bool lowers = flag(stage, "lowercase");
  if (flag(stage, "clean_text")) add_filter(cleaned_for_bert);
  if (flag(stage, "handle_chinese_chars")) add(with_spaces_around_ideographs);
  if (flag(stage, "strip_accents", lowers)) {
    add_filter([](std::string_view text) {
      return without_nonspacing_marks(in_normal_form(text, UTF8PROC_DECOMPOSE));
    });
  }
  if (lowers) add(lower_cased);
}

MarkedText Normalizer::operator()(MarkedText text, bool* is_first) const {
  const size_t original = text.text().size();
  for (const Stage& stage : stages_) {
    if (text.text().empty()) break;
    if (stage.may_drop_start && is_first != nullptr && *is_first) {
      const MarkedText start(text.text().substr(0, first_character(text.text()).length), false);
      *is_first = !stage.apply(start).text().empty();
    }
    text = stage.apply(text);
    check_growth(original, text.text().size());
  }
  return text;
}

}  // namespace rushlight::tasks
