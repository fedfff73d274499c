// A model's tokens, arranged so that a grammar can judge all of them at once.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "tasks/text/text_stream.h"

namespace rushlight::tasks {

/// The special tokens of a tool call have no text, so grammars spell them with the bytes from this
/// one on, which UTF-8 does not use.
inline constexpr int kFirstMarkerByte = 0xF5;

inline bool is_marker_byte(char byte) { return static_cast<uint8_t>(byte) >= kFirstMarkerByte; }

inline size_t leading_spaces(std::string_view text) {
  return std::min(text.find_first_not_of(' '), text.size());
}

struct TokenTrie {
  struct Node {
    uint32_t first_child = 0;
    uint32_t first_token = 0;  ///< In `tokens`, of those that end here.
    uint32_t token_count = 0;
    uint16_t child_count = 0;
    uint8_t byte = 0;
  };

  std::span<const Node> children_of(const Node& node) const {
    return std::span(nodes).subspan(node.first_child, node.child_count);
  }
  std::span<const uint32_t> tokens_at(const Node& node) const {
    return std::span(tokens).subspan(node.first_token, node.token_count);
  }

  std::vector<Node> nodes;  ///< The root is first.
  std::vector<uint32_t> tokens;
};

/// A token is plain if it has 1 to kMaxPlainLength whole characters, none of which ends a JSON
/// string or needs an escape. Nearly all are, and within a string only their length matters.
inline constexpr int kMaxPlainLength = 16;

struct Vocabulary {
  /// Of the first `size` tokens. Each of the `markers` gets a marker byte, in order.
  Vocabulary(const Spellings& spellings, size_t size, std::span<const Token> markers);

  /// Empty for the tokens that no grammar can spell, such as the other special tokens.
  std::vector<std::string> bytes;
  std::vector<uint32_t> unspelled;
  /// Those that lose a space within them when they start a text.
  std::vector<uint32_t> changed_at_start;
  /// 0 for a token that is not plain.
  std::vector<uint8_t> plain_lengths;
  TokenTrie all;
  TokenTrie not_plain;
};

}  // namespace rushlight::tasks
