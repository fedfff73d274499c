#pragma once

#include <random>
#include <span>
#include <vector>

#include "rushlight/tokenizer.h"

namespace rushlight::tasks {

/// As GenerateOptions has them.
struct Sampling {
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  double repetition_penalty = 1;
};

/// The first of the greatest. Throws if a logit is NaN, or none is finite.
Token likeliest(std::span<const float> logits);

/// Applies the penalty, the temperature, top-k and top-p in that order, as transformers does.
class Sampler {
 public:
  /// Throws if a setting is out of range.
  Sampler(const Sampling& sampling, uint64_t seed);

  Token next(std::span<const float> logits, std::span<const Token> history);

 private:
  struct Candidate {
    double weight;
    Token token;
  };

  std::span<const float> penalized(std::span<const float> logits, std::span<const Token> history);
  /// Returns the weight of those that are left.
  double keep_the_likeliest(double total);

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<float> logits_;
  std::vector<Candidate> candidates_;
};

}  // namespace rushlight::tasks
