#pragma once

#include "tasks/text/added_tokens.h"
#include "tasks/text/byte_pairs.h"
#include "tasks/text/normalizer.h"
#include "tasks/text/pre_tokenizer.h"
#include "tasks/text/text_stream.h"

namespace rushlight {

/// In the order that a text passes through them.
struct Tokenizer::Parts {
  explicit Parts(JsonValue tokenizer);

  tasks::AddedTokens raw_tokens;
  tasks::Normalizer normalizer;
  tasks::AddedTokens normalized_tokens;
  tasks::PreTokenizer pre_tokenizer;
  tasks::BytePairs model;
  std::vector<Token> prefix;
  std::vector<Token> suffix;
  tasks::Spellings spellings;
};

}  // namespace rushlight
