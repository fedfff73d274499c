#pragma once

#include <optional>
#include <vector>

#include "support/json_value.h"
#include "tasks/text/marked_text.h"
#include "tasks/text/trie.h"

namespace rushlight::tasks {

/// SentencePiece's unigram model: of all the ways to cut a word into pieces, takes the likeliest.
class Unigram {
 public:
  explicit Unigram(JsonValue model);

  /// Passes over the pieces that are `markers`.
  void encode(std::string_view word, const Markers& markers, std::vector<Token>& out) const;

 private:
  /// The best way to write a word up to some byte, by its last piece.
  struct Path {
    double score = 0;
    int32_t id = 0;
    uint32_t length = 0;  // 0 while no way is known.
  };

  std::vector<Path> best_paths(std::string_view word, const Markers& markers) const;
  std::optional<Token> find(std::string_view text, const Markers& markers) const;
  void append_unknown(std::string_view text, const Markers& markers, std::vector<Token>& out) const;

  Trie pieces_;
  std::vector<double> scores_;  // Log probabilities, by id.
  double unknown_score_;
  std::optional<Token> unknown_;
  bool falls_back_to_bytes_;
};

}  // namespace rushlight::tasks
