// BPE, WordPiece or Unigram, as a Hugging Face `tokenizer.json` describes it. Failures throw Error.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/error.h"

namespace rushlight {

using Token = int64_t;

struct Encoding {
  std::vector<Token> tokens;
  /// For each token, what transformers calls its `token_type_id`.
  std::vector<int64_t> types;
};

/// Immutable, and safe to share between threads. Copies are cheap.
class Tokenizer {
 public:
  /// Names whatever feature of the file it lacks. docs/encoders.md lists those that it has.
  explicit Tokenizer(std::string_view json);

  /// `text` must be UTF-8. Special tokens that are spelled out in it count as such. With
  /// `adds_special_tokens`, the result also has those that the model expects around a text.
  std::vector<Token> encode(std::string_view text, bool adds_special_tokens = true) const;
  /// Two texts as one input, with the special tokens around and between them.
  Encoding encode_pair(std::string_view first, std::string_view second) const;
  /// Leaves out special tokens and unknown ids. Bytes that form no character become U+FFFD.
  std::string decode(std::span<const Token> tokens) const;

 private:
  friend class Generator;
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace rushlight
