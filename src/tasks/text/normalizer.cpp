#include "tasks/text/normalizer.h"

#include <cstdlib>

#include <utf8proc.h>

#include "tasks/text/regex.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

std::string in_normal_form(const std::string& text, int form) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form));  // NOLINT(*EnumCast*)
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (length < 0) fail("cannot normalize the text: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(bytes), static_cast<size_t>(length)};
}

}  // namespace

Normalizer::Normalizer(JsonValue tokenizer) {
  for (const JsonValue stage : stages_of(tokenizer.find("normalizer"), "normalizers")) {
    const std::string_view type = stage["type"].string();
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      const int form = (type.ends_with('C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                       (type.starts_with("NFK") ? UTF8PROC_COMPAT : 0);
      stages_.emplace_back([form](const std::string& text) { return in_normal_form(text, form); });
    } else if (type == "Prepend") {
      stages_.emplace_back([prefix = replacement_in(stage["prepend"])](const std::string& text) {
        return prefix + text;
      });
    } else if (type == "Replace") {
      stages_.emplace_back([pattern = Regex(stage["pattern"]),
                            content = replacement_in(stage["content"])](const std::string& text) {
        return pattern.replace_all(text, content);
      });
    } else {
      unsupported("normalizer", stage, "NFC, NFD, NFKC, NFKD, Prepend or Replace");
    }
  }
}

std::string Normalizer::operator()(std::string text) const {
  const size_t original = text.size();
  for (const auto& stage : stages_) {
    if (!text.empty()) text = stage(text);
    check_growth(original, text.size());
  }
  return text;
}

}  // namespace rushlight::tasks
