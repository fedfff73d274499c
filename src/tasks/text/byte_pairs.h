#pragma once

#include <optional>
#include <vector>

#include "tasks/text/marked_text.h"
#include "tasks/text/token_map.h"

namespace rushlight::tasks {

/// Byte-pair encoding (BPE): splits a word into characters, and merges pairs in order of rank.
class BytePairs {
 public:
  explicit BytePairs(JsonValue model);

  /// Never produces one of the `markers`, even if the vocabulary has it.
  void encode(std::string_view word, const Markers& markers, std::vector<Token>& out) const;

 private:
  struct Merge {
    int32_t rank;
    int32_t result;
  };

  static uint64_t key_of(Token left, Token right) { return left << 32 | right; }
  std::optional<Token> find(std::string_view text) const;
  void add_merge(JsonValue merge, int32_t rank);
  std::vector<Token> characters_of(std::string_view word, const Markers& markers) const;

  TextMap<Token> vocabulary_;
  std::unordered_map<uint64_t, Merge> merges_;
  std::optional<Token> unknown_;
  bool fuses_unknown_;
  bool falls_back_to_bytes_;
  bool takes_whole_words_;
};

}  // namespace rushlight::tasks
