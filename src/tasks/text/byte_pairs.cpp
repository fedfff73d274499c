#include "tasks/text/byte_pairs.h"

#include <queue>

#include "support/utf8.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

void refuse_variants(JsonValue model) {
  if (const auto dropout = model.find("dropout"); dropout && dropout->real() != 0)
    fail("BPE's dropout is not supported");
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (const auto text = model.find(affix); text && !text->string().empty())
      fail("BPE's {} is not supported", affix);
  }
}

}  // namespace

BytePairs::BytePairs(JsonValue model)
    : fuses_unknown_(flag(model, "fuse_unk")),
      falls_back_to_bytes_(flag(model, "byte_fallback")),
      takes_whole_words_(flag(model, "ignore_merges")) {
  refuse_variants(model);
  vocabulary_.reserve(model["vocab"].size());
  for (const JsonValue entry : model["vocab"]) vocabulary_.emplace(entry.key(), token_id(entry));
  merges_.reserve(model["merges"].size());
  int32_t rank = 0;
  for (const JsonValue merge : model["merges"]) add_merge(merge, rank++);
  if (const auto unknown = model.find("unk_token")) unknown_ = find(unknown->string());
}

std::optional<Token> BytePairs::find(std::string_view text) const {
  const auto found = vocabulary_.find(text);
  return found == vocabulary_.end() ? std::nullopt : std::optional(found->second);
}

void BytePairs::add_merge(JsonValue merge, int32_t rank) {
  std::string_view left;
  std::string_view right;
  if (merge.kind() == JsonValue::Kind::kString) {
    left = merge.string().substr(0, merge.string().find(' '));
    right = merge.string().substr(std::min(left.size() + 1, merge.string().size()));
  } else {
    left = merge.at(0).string();
    right = merge.at(1).string();
  }
  const auto id_of = [&](std::string_view text) {
    const std::optional<Token> id = find(text);
    if (!id) merge.reject(fmt::format("{} is not in the vocabulary", json_string(text)));
    return *id;
  };
  merges_[key_of(id_of(left), id_of(right))] = {
      rank, static_cast<int32_t>(id_of(std::string(left).append(right)))};
}

// A character that has no token, nor one for its bytes or for the unknown, is dropped.
std::vector<Token> BytePairs::characters_of(std::string_view word, const Markers& markers) const {
  std::vector<Token> tokens;
  for (bool follows_unknown = false; !word.empty();) {
    const std::string_view character = word.substr(0, first_character(word).length);
    word.remove_prefix(character.size());
    const size_t before = tokens.size();
    const std::optional<Token> id = find(character);
    if (id && !markers.contains(*id)) {
      tokens.push_back(*id);
    } else if (falls_back_to_bytes_) {
      for (const unsigned char byte : character) {
        if (const auto part = find(fmt::format("<0x{:02X}>", byte))) tokens.push_back(*part);
      }
      if (tokens.size() - before < character.size()) tokens.resize(before);
    }
    const bool is_unknown = tokens.size() == before;
    if (is_unknown && id)
      fail("a message has {}, which this tokenizer can write only as a special token",
           json_string(character));
    if (is_unknown && unknown_ && !(fuses_unknown_ && follows_unknown)) tokens.push_back(*unknown_);
    follows_unknown = is_unknown;
  }
  return tokens;
}

// A heap keeps this fast where a word is a whole text, as in SentencePiece's tokenizers.
void BytePairs::encode(std::string_view word, const Markers& markers,
                       std::vector<Token>& out) const {
  const std::optional<Token> whole = takes_whole_words_ ? find(word) : std::nullopt;
  if (whole && !markers.contains(*whole)) return out.push_back(*whole);

  constexpr Token kGone = -1;
  std::vector<Token> tokens = characters_of(word, markers);
  const int64_t count = std::ssize(tokens);
  std::vector<int64_t> previous(count);
  std::vector<int64_t> next(count);
  const auto merge_at = [&](int64_t left) -> const Merge* {
    if (left < 0 || tokens[left] == kGone || next[left] == count) return nullptr;
    const auto found = merges_.find(key_of(tokens[left], tokens[next[left]]));
    return found == merges_.end() || markers.contains(found->second.result) ? nullptr
                                                                            : &found->second;
  };
  using Pair = std::pair<int32_t, int64_t>;  // A rank, and the left one's position.
  std::priority_queue<Pair, std::vector<Pair>, std::greater<>> candidates;
  const auto consider = [&](int64_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (int64_t i = 0; i < count; ++i) {
    previous[i] = i - 1;
    next[i] = i + 1;
    consider(i);
  }
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;
    tokens[left] = merge->result;
    tokens[next[left]] = kGone;
    next[left] = next[next[left]];
    if (next[left] < count) previous[next[left]] = left;
    consider(previous[left]);
    consider(left);
  }
  for (int64_t i = 0; i < count; i = next[i]) out.push_back(tokens[i]);
}

}  // namespace rushlight::tasks
