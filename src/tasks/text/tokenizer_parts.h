#pragma once

#include <map>

#include "tasks/text/added_tokens.h"
#include "tasks/text/byte_pairs.h"
#include "tasks/text/marked_text.h"
#include "tasks/text/normalizer.h"
#include "tasks/text/pre_tokenizer.h"
#include "tasks/text/text_stream.h"

namespace rushlight {
namespace tasks {

/// A tokenizer's components, in the order in which a text passes through them.
struct TokenizerParts {
  struct Added {
    std::string spelling;
    bool is_special;
  };

  explicit TokenizerParts(JsonValue tokenizer);

  /// Does not add `prefix` and `suffix`. One of the `markers` is produced only where its spelling
  /// lies wholly in markup. The boundaries between markup and plain text have no other effect.
  std::vector<Token> encode(const MarkedText& text, const Markers& markers) const;

  std::map<Token, Added> added;
  AddedTokens raw_tokens;
  Normalizer normalizer;
  AddedTokens normalized_tokens;
  PreTokenizer pre_tokenizer;
  BytePairs model;
  std::vector<Token> prefix;
  std::vector<Token> suffix;
  Spellings spellings;
};

}  // namespace tasks

struct Tokenizer::Parts : tasks::TokenizerParts {
  using TokenizerParts::TokenizerParts;
};

}  // namespace rushlight
