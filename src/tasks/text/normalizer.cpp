#include "tasks/text/normalizer.h"

#include <cstdlib>

#include <utf8proc.h>

#include "tasks/text/regex.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

std::string in_normal_form(std::string_view text, int form) {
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
MarkedText in_normal_form(const MarkedText& marked, int form) {
  const std::string_view text = marked.text();
  MarkedText result;
  for (size_t begin = 0, at = 0; at < text.size();) {
    const bool is_markup = marked.is_markup(at, at + 1);
    size_t end = at = marked.range_end(at);
    if (end < text.size() && is_letter(text[end - 1]) &&
        !in_normal_form(text.substr(end - 1, marked.range_end(end) - end + 1), form)
             .starts_with(text[end - 1]))
      --end;
    result.append(in_normal_form(text.substr(begin, end - begin), form), is_markup);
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

}  // namespace

Normalizer::Normalizer(JsonValue tokenizer) {
  for (const JsonValue stage : stages_of(tokenizer.find("normalizer"), "normalizers")) {
    const std::string_view type = stage["type"].string();
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      const int form = (type.ends_with('C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                       (type.starts_with("NFK") ? UTF8PROC_COMPAT : 0);
      stages_.emplace_back([form](const MarkedText& text) { return in_normal_form(text, form); });
    } else if (type == "Prepend") {
      stages_.emplace_back([prefix = replacement_in(stage["prepend"])](const MarkedText& text) {
        MarkedText result(prefix, false);
        result.append(text, 0, text.text().size());
        return result;
      });
    } else if (type == "Replace") {
      stages_.emplace_back([pattern = Regex(stage["pattern"]),
                            content = replacement_in(stage["content"])](const MarkedText& text) {
        return replaced(text, pattern, content);
      });
    } else {
      unsupported("normalizer", stage, "NFC, NFD, NFKC, NFKD, Prepend or Replace");
    }
  }
}

MarkedText Normalizer::operator()(MarkedText text) const {
  const size_t original = text.text().size();
  for (const auto& stage : stages_) {
    if (!text.text().empty()) text = stage(text);
    check_growth(original, text.text().size());
  }
  return text;
}

}  // namespace rushlight::tasks
