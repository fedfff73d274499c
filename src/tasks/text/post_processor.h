#pragma once

#include <optional>
#include <span>
#include <vector>

#include "rushlight/tokenizer.h"
#include "support/json_value.h"

namespace rushlight::tasks {

/// Where a model expects its special tokens, around one text or a pair.
struct TokenTemplate {
  struct Item {
    std::optional<Token> token;  ///< If unset, a text stands here.
    bool is_second_text = false;
    int64_t type = 0;
  };

  Encoding filled(std::span<const Token> first, std::span<const Token> second = {}) const;
  int64_t special_count() const;

  std::vector<Item> items;
};

class PostProcessor {
 public:
  explicit PostProcessor(JsonValue tokenizer);

  const TokenTemplate& single() const { return single_; }
  /// Throws if the tokenizer has no form for pairs.
  const TokenTemplate& pair() const;

 private:
  void add(const TokenTemplate& single, const TokenTemplate& pair);

  TokenTemplate single_;
  std::optional<TokenTemplate> pair_;
};

}  // namespace rushlight::tasks
