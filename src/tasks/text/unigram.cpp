#include "tasks/text/unigram.h"

#include "support/utf8.h"
#include "tasks/text/stages.h"
#include "tasks/text/token_map.h"

namespace rushlight::tasks {

Unigram::Unigram(JsonValue model) : falls_back_to_bytes_(flag(model, "byte_fallback")) {
  if (model["vocab"].kind() != JsonValue::Kind::kArray) model["vocab"].reject("expected an array");
  std::vector<Trie::Entry> entries;
  for_each_token(model["vocab"],
                 [&](std::string_view text, Token id) { entries.push_back({text, id}); });
  for (const JsonValue entry : model["vocab"]) scores_.push_back(entry.at(1).real());
  if (scores_.empty()) model["vocab"].reject("expected at least one token");
  pieces_ = Trie(std::move(entries));
  constexpr double kUnknownPenalty = 10;  // SentencePiece's.
  unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  if (const std::optional<JsonValue> id = model.find("unk_id")) unknown_ = token_id(*id);
}

// Viterbi's algorithm. Of two paths with equal scores, the one with the longer last piece wins.
auto Unigram::best_paths(std::string_view word, const Markers& markers) const -> std::vector<Path> {
  std::vector<Path> paths(word.size() + 1);
  for (size_t at = 0; at < word.size();) {
    const auto extend = [&](size_t length, Token id, double score) {
      Path& best = paths[at + length];
      score += paths[at].score;
      if (best.length != 0 && !(score > best.score)) return false;
      best = {score, static_cast<int32_t>(id), static_cast<uint32_t>(length)};
      return true;
    };
    const size_t character = first_character(word.substr(at)).length;
    bool is_known = false;
    pieces_.for_each_prefix(word.substr(at), [&](size_t length, Token id) {
      if (markers.contains(id)) return;
      extend(length, id, scores_[id]);
      is_known |= length == character;
    });
    if (!is_known && extend(character, unknown_.value_or(0), unknown_score_) && !unknown_) {
      fail("the tokenizer cannot write {}, and has no unknown token",
           json_string(word.substr(at, character)));
    }
    at += character;
  }
  return paths;
}

std::optional<Token> Unigram::find(std::string_view text, const Markers& markers) const {
  std::optional<Token> found;
  pieces_.for_each_prefix(text, [&](size_t length, Token id) {
    if (length == text.size() && !markers.contains(id)) found = id;
  });
  return found;
}

// `text` is a whole run of unknown characters.
void Unigram::append_unknown(std::string_view text, const Markers& markers,
                             std::vector<Token>& out) const {
  if (const std::optional<Token> id = find(text, markers)) return out.push_back(*id);
  const size_t before = out.size();
  for (const unsigned char byte : falls_back_to_bytes_ ? text : "") {
    if (const auto id = find(fmt::format("<0x{:02X}>", byte), markers)) out.push_back(*id);
  }
  if (out.size() - before == text.size()) return;
  out.resize(before);
  out.push_back(*unknown_);
}

void Unigram::encode(std::string_view word, const Markers& markers, std::vector<Token>& out) const {
  const std::vector<Path> paths = best_paths(word, markers);
  const auto reverse_from = [&](int64_t first) { std::reverse(out.begin() + first, out.end()); };
  const int64_t first = std::ssize(out);
  for (size_t at = word.size(); at > 0;) {
    const size_t end = at;
    while (at > 0 && paths[at].id == unknown_) at -= paths[at].length;
    if (at == end) {
      out.push_back(paths[at].id);
      at -= paths[at].length;
    } else {
      const int64_t run = std::ssize(out);
      append_unknown(word.substr(at, end - at), markers, out);
      reverse_from(run);
    }
  }
  reverse_from(first);
}

}  // namespace rushlight::tasks
