#include "tasks/generation/sampler.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace rushlight::tasks {

Token likeliest(std::span<const float> logits) {
  Token best = 0;
  float peak = -INFINITY;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= peak) [[likely]]
      continue;
    best = token;
    peak = logits[token];
    if (std::isnan(peak)) break;
  }
  if (!std::isfinite(peak)) {
    fail("expected finite logits from the model, found {}; try exporting it with more precision",
         peak);
  }
  return best;
}

Sampler::Sampler(const Sampling& sampling, uint64_t seed) : sampling_(sampling), random_(seed) {
  const auto& [temperature, top_k, top_p, penalty] = sampling;
  if (temperature < 0 || !std::isfinite(temperature))
    fail("temperature: expected 0 or more, found {}", temperature);
  if (top_k < 0) fail("top_k: expected a count, or 0 for all, found {}", top_k);
  if (top_p < 0 || top_p > 1 || std::isnan(top_p))
    fail("top_p: expected a number from 0 to 1, found {}", top_p);
  if (penalty <= 0 || !std::isfinite(penalty))
    fail("repetition_penalty: expected a number above 0, found {}", penalty);
}

std::span<const float> Sampler::penalized(std::span<const float> logits,
                                          std::span<const Token> history) {
  const auto penalty = static_cast<float>(sampling_.repetition_penalty);
  if (penalty == 1) return logits;
  logits_.assign(logits.begin(), logits.end());
  for (const Token token : history) {
    if (token < 0 || token >= std::ssize(logits)) continue;
    logits_[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  }
  return logits_;
}

double Sampler::keep_the_likeliest(double total) {
  // Those below this weigh too little, even all together, to be needed. That spares sorting them.
  const double least =
      std::min(1.0, total * (1 - sampling_.top_p) / static_cast<double>(candidates_.size()));
  std::erase_if(candidates_, [&](const Candidate& each) { return each.weight < least; });
  std::ranges::sort(candidates_, [](const Candidate& a, const Candidate& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
  });
  double kept = candidates_[0].weight;
  size_t count = 1;
  while (count < candidates_.size() && kept < total * sampling_.top_p)
    kept += candidates_[count++].weight;
  candidates_.resize(count);
  return kept;
}

Token Sampler::next(std::span<const float> logits, std::span<const Token> history) {
  logits = penalized(logits, history);
  const Token best = likeliest(logits);
  if (sampling_.temperature == 0) return best;

  float floor = -INFINITY;
  if (sampling_.top_k > 0 && sampling_.top_k < std::ssize(logits)) {
    std::vector<float> top(sampling_.top_k);
    std::ranges::partial_sort_copy(logits, top, std::greater());
    floor = top.back();
  }
  candidates_.clear();
  double total = 0;
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] < floor) continue;
    candidates_.push_back(
        {std::exp((logits[token] - logits[best]) / sampling_.temperature), token});
    total += candidates_.back().weight;
  }
  if (sampling_.top_p < 1) total = keep_the_likeliest(total);

  // The standard's distributions differ from library to library; its engines do not.
  double rest = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const auto& [weight, token] : candidates_) {
    rest -= weight;
    if (rest < 0) return token;
  }
  return best;
}

}  // namespace rushlight::tasks
