#pragma once

#include <optional>
#include <vector>

#include "support/json_value.h"
#include "tasks/text/marked_text.h"
#include "tasks/text/trie.h"

namespace rushlight::tasks {

/// BERT's WordPiece: takes the longest piece, again and again. A word that cannot be finished that
/// way is one unknown token.
class WordPieces {
 public:
  explicit WordPieces(JsonValue model);

  /// Passes over the pieces that are `markers`.
  void encode(std::string_view word, const Markers& markers, std::vector<Token>& out) const;

 private:
  bool append_pieces(std::string_view word, const Markers& markers, std::vector<Token>& out) const;

  Trie first_pieces_;
  Trie later_pieces_;  // Without their prefix, which is usually "##".
  std::optional<Token> unknown_;
  int64_t max_characters_;
};

}  // namespace rushlight::tasks
