#include "tasks/text/word_pieces.h"

#include "support/error.h"
#include "tasks/text/token_map.h"

namespace rushlight::tasks {

WordPieces::WordPieces(JsonValue model)
    : max_characters_(model["max_input_chars_per_word"].integer()) {
  const std::string_view prefix = model["continuing_subword_prefix"].string();
  const std::string_view unknown = model["unk_token"].string();
  std::vector<Trie::Entry> first;
  std::vector<Trie::Entry> later;
  for (const JsonValue entry : model["vocab"]) {
    const std::string_view text = entry.key();
    const Token id = token_id(entry);
    first.push_back({text, id});
    if (text.starts_with(prefix)) later.push_back({text.substr(prefix.size()), id});
    if (text == unknown) unknown_ = id;
  }
  first_pieces_ = Trie(std::move(first));
  later_pieces_ = Trie(std::move(later));
}

bool WordPieces::append_pieces(std::string_view word, const Markers& markers,
                               std::vector<Token>& out) const {
  for (const Trie* pieces = &first_pieces_; !word.empty(); pieces = &later_pieces_) {
    size_t longest = 0;
    Token piece = 0;
    pieces->for_each_prefix(word, [&](size_t length, Token id) {
      if (markers.contains(id)) return;
      longest = length;
      piece = id;
    });
    if (longest == 0) return false;
    out.push_back(piece);
    word.remove_prefix(longest);
  }
  return true;
}

void WordPieces::encode(std::string_view word, const Markers& markers,
                        std::vector<Token>& out) const {
  const size_t before = out.size();
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::ranges::count_if(word, starts_character) <= max_characters_ &&
      append_pieces(word, markers, out))
    return;
  if (!unknown_) fail("the tokenizer cannot write {}, and has no unknown token", json_string(word));
  out.resize(before);
  out.push_back(*unknown_);
}

}  // namespace rushlight::tasks
