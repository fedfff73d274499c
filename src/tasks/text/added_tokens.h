#pragma once

#include <bitset>
#include <optional>
#include <set>
#include <vector>

#include "tasks/text/marked_text.h"
#include "tasks/text/token_map.h"

namespace rushlight::tasks {

/// Tokens that are found by their spelling, before a text is cut into words.
class AddedTokens {
 public:
  /// A token, or else the text between two.
  struct Piece {
    MarkedText text;
    std::optional<Token> token;
  };

  /// `entry` is one of tokenizer.json's added_tokens.
  void add(const std::string& spelling, JsonValue entry);
  /// Takes the leftmost token first, and of those the longest. Passes over one of the `markers`
  /// that is not spelled in markup.
  std::vector<Piece> split(const MarkedText& marked, const Markers& markers) const;

 private:
  struct Entry {
    Token id;
    bool stands_alone;
    bool strips_left;
    bool strips_right;
  };

  const std::pair<const std::string, Entry>* longest_at(const MarkedText& marked, size_t at,
                                                        const Markers& markers) const;

  TextMap<Entry> entries_;
  std::set<size_t, std::greater<>> lengths_;
  std::bitset<256> first_bytes_;
};

}  // namespace rushlight::tasks
