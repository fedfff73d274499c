// Guesses how a text goes on from where its last tokens occurred before (prompt lookup decoding).
#pragma once

#include <array>
#include <span>
#include <vector>

#include "rushlight/tokenizer.h"

namespace rushlight::tasks {

class Drafter {
 public:
  /// The tokens, at most `most`, that are likely enough to repay checking them. Each call's `text`
  /// must be that of the call before and one more token, which shows how good the guesses are.
  std::span<const Token> after(std::span<const Token> text, size_t most);

 private:
  /// A longer match is no better a sign.
  static constexpr size_t kLongestMatch = 8;

  /// How often a match of some length foretold the next token, with recent ones counting most.
  struct Record {
    double hits = 0;
    double tries = 0;
  };

  double chance_after(size_t match) const;

  std::array<Record, kLongestMatch + 1> records_;
  size_t last_match_ = 0;
  Token last_guess_ = 0;
  std::vector<Token> draft_;
};

}  // namespace rushlight::tasks
