#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "rushlight/tokenizer.h"

namespace rushlight::tasks {

/// Finds the pieces of a vocabulary that a text starts with.
class Trie {
 public:
  struct Entry {
    std::string_view text;
    Token id;
  };

  /// It bounds the work for each byte of a text.
  static constexpr size_t kMaxPieceBytes = 1024;

  Trie() : Trie(std::vector<Entry>()) {}
  /// Of entries with the same text, the highest id counts.
  explicit Trie(std::vector<Entry> entries);

  /// Calls `visit(length, id)` for each piece that is a prefix of `text`, shortest first.
  void for_each_prefix(std::string_view text, const auto& visit) const {
    size_t node = 0;
    for (size_t length = 1; length <= text.size(); ++length) {
      const auto label = static_cast<uint8_t>(text[length - 1]);
      const auto end = labels_.begin() + first_child_[node + 1];
      const auto child = std::lower_bound(labels_.begin() + first_child_[node], end, label);
      if (child == end || *child != label) return;
      node = child - labels_.begin();
      if (ids_[node] >= 0) visit(length, Token{ids_[node]});
    }
  }

 private:
  // The nodes are in breadth-first order, so one node's children end where the next one's begin.
  std::vector<uint32_t> first_child_;
  std::vector<uint8_t> labels_;
  std::vector<int32_t> ids_;  // Negative where no piece ends.
};

}  // namespace rushlight::tasks
