#pragma once

#include <map>
#include <variant>

#include "tasks/text/added_tokens.h"
#include "tasks/text/byte_pairs.h"
#include "tasks/text/marked_text.h"
#include "tasks/text/normalizer.h"
#include "tasks/text/post_processor.h"
#include "tasks/text/pre_tokenizer.h"
#include "tasks/text/text_stream.h"
#include "tasks/text/unigram.h"
#include "tasks/text/word_pieces.h"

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
  /// The unknown token, marker or not, stands for whatever the vocabulary cannot write.
  std::vector<Token> encode(const MarkedText& text, const Markers& markers) const;

  std::map<Token, Added> added;
  AddedTokens raw_tokens;
  Normalizer normalizer;
  AddedTokens normalized_tokens;
  PreTokenizer pre_tokenizer;
  std::variant<BytePairs, WordPieces, Unigram> model;
  PostProcessor post_processor;
  /// What the post-processor puts around a single text.
  std::vector<Token> prefix;
  std::vector<Token> suffix;
  Spellings spellings;
};

}  // namespace tasks

struct Tokenizer::Parts : tasks::TokenizerParts {
  using TokenizerParts::TokenizerParts;
};

}  // namespace rushlight
