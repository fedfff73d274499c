#include "tasks/text/regex.h"

#include <array>
#include <cctype>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "support/error.h"
#include "support/utf8.h"

namespace rushlight::tasks {
namespace {

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// PCRE2's \s also takes U+180E. Where the dialects differ in other ways, the pattern is refused.
std::string in_pcre2_dialect(std::string_view pattern) {
  constexpr std::string_view kDiffering = "wWbBhHvVQ";
  std::string result;
  bool is_in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view next = pattern.substr(i, 2);
    const bool is_escape = next.size() == 2 && next[0] == '\\';
    if ((is_escape && kDiffering.find(next[1]) != std::string_view::npos) ||
        (is_in_class && (next[0] == '[' || next == "&&")) ||
        (!is_in_class && next == "}+" &&
         std::isdigit(static_cast<unsigned char>(i > 0 ? pattern[i - 1] : 0)) != 0)) {
      fail("'{}' is not supported in the pattern {}", next, pattern);
    }
    if (!is_escape) {
      result += next[0];
      is_in_class = next[0] == '[' || (is_in_class && next[0] != ']');
      continue;
    }
    result += next == "\\s" ? "\\p{White_Space}" : (next == "\\S" ? "\\P{White_Space}" : next);
    ++i;
  }
  return result;
}

}  // namespace

Regex::Regex(std::string_view pattern, bool is_literal) {
  const std::string source = is_literal ? std::string(pattern) : in_pcre2_dialect(pattern);
  const uint32_t options =
      is_literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                   options | PCRE2_UTF, &error, &offset, nullptr);
  if (code == nullptr) fail("the pattern {} is not supported: {}", pattern, pcre2_message(error));
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where that is forbidden, it is interpreted.
}

Regex::Regex(JsonValue pattern)
    : Regex(pattern.alternative().key() == "Regex" ? Regex(pattern["Regex"].string())
                                                   : literal(pattern["String"].string())) {}

std::vector<Regex::Match> Regex::find_all(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (data == nullptr) throw std::bad_alloc();
  std::vector<Match> matches;
  for (size_t at = 0; !text.empty() && at <= text.size();) {
    const auto search = [&](uint32_t options) {
      return pcre2_match(static_cast<const pcre2_code*>(code_.get()),
                         reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                         options | PCRE2_NO_UTF_CHECK, data.get(), nullptr);
    };
    int outcome = search(0);
    if (outcome == PCRE2_ERROR_JIT_STACKLIMIT) outcome = search(PCRE2_NO_JIT);
    if (outcome == PCRE2_ERROR_NOMATCH) break;
    if (outcome < 0) fail("cannot split the text into words: {}", pcre2_message(outcome));
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());
    const bool is_empty = found[0] >= found[1];
    // As in Oniguruma's bindings, an empty match does not count where another has just ended.
    if (!is_empty || matches.empty() || matches.back().end != found[1])
      matches.push_back({std::min(found[0], found[1]), found[1]});
    at = found[1];
    if (is_empty) at += at < text.size() ? first_character(text.substr(at)).length : 1;
  }
  return matches;
}

std::string Regex::replace_all(std::string_view text, std::string_view replacement) const {
  std::string result;
  size_t done = 0;
  for (const auto [begin, end] : find_all(text)) {
    result.append(text.substr(done, begin - done)).append(replacement);
    done = end;
  }
  return result.append(text.substr(done));
}

}  // namespace rushlight::tasks
