#include "tasks/text/added_tokens.h"

#include "support/utf8.h"
#include "tasks/text/characters.h"
#include "tasks/text/regex.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

std::string_view first_of(std::string_view text) {
  return text.substr(0, text.empty() ? 0 : first_character(text).length);
}

std::string_view last_of(std::string_view text) {
  size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  return text.substr(start);
}

bool is_space(std::string_view character) {
  return !character.empty() && is_white_space(first_character(character).code);
}

bool is_in_word(std::string_view character) {
  static const Regex letter(fmt::format("[{}]", kWordCharacters));
  return !letter.find_all(character).empty();
}

// The spaces at a marker's ends may come from plain text, as the one in "▁</s>" often does.
bool is_in_markup(const MarkedText& marked, size_t at, std::string_view spelling) {
  static const Regex core(R"([^\s▁](?:[\s\S]*[^\s▁])?)");
  const std::vector<Regex::Match> found = core.find_all(spelling);
  return found.empty() ? marked.is_markup(at, at + spelling.size())
                       : marked.is_markup(at + found[0].begin, at + found[0].end);
}

}  // namespace

void AddedTokens::add(const std::string& spelling, JsonValue entry) {
  if (spelling.empty()) return;
  entries_.emplace(spelling, Entry{token_id(entry["id"]), flag(entry, "single_word"),
                                   flag(entry, "lstrip"), flag(entry, "rstrip")});
  lengths_.insert(spelling.size());
  first_bytes_.set(static_cast<unsigned char>(spelling[0]));
}

auto AddedTokens::longest_at(const MarkedText& marked, size_t at, const Markers& markers) const
    -> const std::pair<const std::string, Entry>* {
  const std::string_view rest = std::string_view(marked.text()).substr(at);
  if (!first_bytes_[static_cast<unsigned char>(rest[0])]) return nullptr;
  for (const size_t length : lengths_) {
    const auto found = entries_.find(rest.substr(0, length));
    if (found == entries_.end()) continue;
    if (!markers.contains(found->second.id) || is_in_markup(marked, at, found->first))
      return &*found;
  }
  return nullptr;
}

std::vector<AddedTokens::Piece> AddedTokens::split(const MarkedText& marked,
                                                   const Markers& markers) const {
  const std::string_view text = marked.text();
  std::vector<Piece> pieces;
  size_t done = 0;
  const auto take_text_before = [&](size_t end) {
    if (end > done) pieces.emplace_back().text.append(marked, done, end);
  };
  for (size_t at = 0; at < text.size();) {
    const auto* found = longest_at(marked, at, markers);
    size_t begin = at;
    at += found != nullptr ? found->first.size() : 1;
    if (found == nullptr) continue;
    const Entry& entry = found->second;
    const auto before = [&] { return last_of(text.substr(0, begin)); };
    if (entry.stands_alone && (is_in_word(before()) || is_in_word(first_of(text.substr(at)))))
      continue;
    while (entry.strips_left && begin > done && is_space(before())) begin -= before().size();
    take_text_before(begin);
    pieces.push_back({{}, entry.id});
    done = at;
    while (entry.strips_right && is_space(first_of(text.substr(done))))
      done += first_of(text.substr(done)).size();
  }
  take_text_before(text.size());
  return pieces;
}

}  // namespace rushlight::tasks
