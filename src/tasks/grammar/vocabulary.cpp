#include "tasks/grammar/vocabulary.h"

#include <algorithm>

#include "support/utf8.h"

namespace rushlight::tasks {
namespace {

// It bounds the recursion over a trie.
constexpr size_t kMaxSpelledBytes = 256;

uint8_t plain_length_of(std::string_view text) {
  uint8_t count = 0;
  for (; !text.empty(); ++count) {
    const auto [code, length] = first_character(text);
    if (count == kMaxPlainLength || code < ' ' || code == '"' || code == '\\' ||
        code == kReplacementCharacter)
      return 0;
    text.remove_prefix(length);
  }
  return count;
}

// The tokens from the node's first up to `end` share their first `depth` bytes.
void add_children(TokenTrie& trie, std::span<const std::string> bytes, size_t node, uint32_t end,
                  size_t depth) {
  const auto text_at = [&](uint32_t at) -> const std::string& { return bytes[trie.tokens[at]]; };
  uint32_t at = trie.nodes[node].first_token;
  for (; at < end && text_at(at).size() == depth; ++at) ++trie.nodes[node].token_count;
  const size_t first = trie.nodes.size();
  for (; at < end; ++at) {
    const auto byte = static_cast<uint8_t>(text_at(at)[depth]);
    if (trie.nodes.size() == first || trie.nodes.back().byte != byte)
      trie.nodes.push_back({.first_token = at, .byte = byte});
  }
  const size_t last = trie.nodes.size();
  trie.nodes[node].first_child = first;
  trie.nodes[node].child_count = last - first;
  for (size_t child = first; child < last; ++child) {
    add_children(trie, bytes, child, child + 1 < last ? trie.nodes[child + 1].first_token : end,
                 depth + 1);
  }
}

std::string_view without_leading_spaces(std::string_view text) {
  return text.substr(leading_spaces(text));
}

}  // namespace

Vocabulary::Vocabulary(const Spellings& spellings, size_t size, std::span<const Token> markers)
    : bytes(size), plain_lengths(size) {
  for (uint32_t token = 0; token < size; ++token) {
    std::string& text = bytes[token];
    text = spellings.bytes_of(token, false).value_or("");
    if (text.size() > kMaxSpelledBytes || std::ranges::any_of(text, is_marker_byte)) text.clear();
    const std::string_view word = without_leading_spaces(text);
    if (word.find(' ') != std::string_view::npos &&
        without_leading_spaces(spellings.bytes_of(token, true).value_or("")) != word)
      changed_at_start.push_back(token);
    const auto marker = std::ranges::find(markers, token);
    if (marker != markers.end())
      text.assign(1, static_cast<char>(kFirstMarkerByte + (marker - markers.begin())));
    plain_lengths[token] = plain_length_of(text);
    (text.empty() ? unspelled : all.tokens).push_back(token);
  }
  std::ranges::sort(all.tokens, [&](uint32_t a, uint32_t b) { return bytes[a] < bytes[b]; });
  for (const uint32_t token : all.tokens) {
    if (plain_lengths[token] == 0) not_plain.tokens.push_back(token);
  }
  for (TokenTrie* trie : {&all, &not_plain}) {
    trie->nodes.resize(1);
    add_children(*trie, bytes, 0, trie->tokens.size(), 0);
  }
}

}  // namespace rushlight::tasks
