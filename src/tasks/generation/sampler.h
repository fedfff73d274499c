#pragma once

#include <random>
#include <span>
#include <vector>

#include "rushlight/tokenizer.h"
#include "support/json_value.h"

namespace rushlight::tasks {

/// transformers' sampling settings, in the order in which they apply. The defaults rule nothing
/// out.
struct Sampling {
  double temperature = 0;  ///< 0 always takes the likeliest token.
  double top_h = 0;
  int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double typical_p = 1;
  double epsilon_cutoff = 0;
  double eta_cutoff = 0;
};

/// Reads the members of `settings` that are named as the fields of Sampling.
Sampling sampling_in(JsonValue settings);

/// The argmax, with ties going to the first. Throws if a logit is NaN, or none is finite.
Token likeliest(std::span<const float> logits);

struct Candidate {
  double weight;  ///< The token's probability divided by that of the likeliest token.
  Token token;
};

/// Draws tokens from the distribution that transformers would draw them from.
class Sampler {
 public:
  /// Throws if a setting is out of range.
  Sampler(const Sampling& sampling, uint64_t seed);

  Token next(std::span<const float> logits);

 private:
  void keep_top_h();
  void keep_top_p();
  void keep_typical();
  /// Always keeps the likeliest candidate.
  void drop_below(double weight);

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace rushlight::tasks
