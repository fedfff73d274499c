#include "tasks/generation/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

// The settings that range from 0 to 1.
constexpr std::array<std::pair<std::string_view, double Sampling::*>, 6> kFractions = {{
    {"top_h", &Sampling::top_h},
    {"top_p", &Sampling::top_p},
    {"min_p", &Sampling::min_p},
    {"typical_p", &Sampling::typical_p},
    {"epsilon_cutoff", &Sampling::epsilon_cutoff},
    {"eta_cutoff", &Sampling::eta_cutoff},
}};

double total_of(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& each : candidates) total += each.weight;
  return total;
}

double entropy_of(std::span<const Candidate> candidates) {
  const double total = total_of(candidates);
  double sum = 0;
  for (const Candidate& each : candidates) sum += each.weight * std::log(each.weight);
  return std::log(total) - (sum / total);
}

bool is_likelier(const Candidate& a, const Candidate& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
}

}  // namespace

Sampling sampling_in(JsonValue settings) {
  Sampling sampling;
  const auto read = [&](std::string_view name, double& value) {
    if (const std::optional<JsonValue> setting = settings.find(name)) value = setting->real();
  };
  read("temperature", sampling.temperature);
  for (const auto& [name, member] : kFractions) read(name, sampling.*member);
  if (const std::optional<JsonValue> top_k = settings.find("top_k"))
    sampling.top_k = top_k->integer();
  return sampling;
}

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
  if (sampling.temperature < 0 || !std::isfinite(sampling.temperature))
    fail("temperature: expected 0 or more, found {}", sampling.temperature);
  if (sampling.top_k < 0) fail("top_k: expected a count, or 0 for all, found {}", sampling.top_k);
  for (const auto& [name, member] : kFractions) {
    const double share = sampling.*member;
    if (share < 0 || share > 1 || std::isnan(share))
      fail("{}: expected a number from 0 to 1, found {}", name, share);
  }
}

void Sampler::drop_below(double weight) {
  const double least = std::min(weight, std::ranges::min(candidates_, is_likelier).weight);
  std::erase_if(candidates_, [&](const Candidate& each) { return each.weight < least; });
}

// Keeps the likeliest, up to that share of the entropy of the first hundred.
void Sampler::keep_top_h() {
  const int64_t considered = std::min<int64_t>(100, std::ssize(candidates_));
  std::ranges::partial_sort(candidates_, candidates_.begin() + considered, is_likelier);
  candidates_.resize(considered);
  const double total = total_of(candidates_);
  double rest = entropy_of(candidates_) * sampling_.top_h;
  int64_t count = 0;
  for (; count < considered; ++count) {
    const double chance = candidates_[count].weight / total;
    rest += chance * std::log(chance);
    if (rest < 0) break;
  }
  if (sampling_.top_k > 0) count = std::min(count, sampling_.top_k);
  candidates_.resize(std::max<int64_t>(count, 1));
}

void Sampler::keep_top_p() {
  const double total = total_of(candidates_);
  // Those below this weigh too little, even all together, to be needed. That spares sorting them.
  drop_below(total * (1 - sampling_.top_p) / static_cast<double>(candidates_.size()));
  std::ranges::sort(candidates_, is_likelier);
  double kept = candidates_[0].weight;
  size_t count = 1;
  while (count < candidates_.size() && kept < total * sampling_.top_p)
    kept += candidates_[count++].weight;
  candidates_.resize(count);
}

// Keeps those whose surprisal is nearest to the entropy, up to that share of the probability.
void Sampler::keep_typical() {
  const double total = total_of(candidates_);
  const double typical = total * std::exp(-entropy_of(candidates_));
  const auto distance = [&](const Candidate& each) {
    return std::max(each.weight / typical, typical / each.weight);
  };
  std::ranges::sort(candidates_, {},
                    [&](const Candidate& each) { return std::pair(distance(each), each.token); });
  double kept = candidates_[0].weight;
  size_t count = 1;
  while (count < candidates_.size() &&
         (kept < total * sampling_.typical_p ||
          distance(candidates_[count]) == distance(candidates_[count - 1])))
    kept += candidates_[count++].weight;
  candidates_.resize(count);
}

Token Sampler::next(std::span<const float> logits) {
  const Token best = likeliest(logits);
  if (sampling_.temperature == 0) return best;

  // Top-h comes before top-k and must see all tokens, so it applies both.
  float floor = -INFINITY;
  if (sampling_.top_h == 0 && sampling_.top_k > 0 && sampling_.top_k < std::ssize(logits)) {
    std::vector<float> top(sampling_.top_k);
    std::ranges::partial_sort_copy(logits, top, std::greater());
    floor = top.back();
  }
  candidates_.clear();
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] < floor) continue;
    const double weight = std::exp((logits[token] - logits[best]) / sampling_.temperature);
    if (std::isnormal(weight)) candidates_.push_back({weight, token});
  }
  if (sampling_.top_h > 0) keep_top_h();
  if (sampling_.top_p < 1) keep_top_p();
  if (sampling_.min_p > 0) drop_below(sampling_.min_p);
  if (sampling_.typical_p < 1) keep_typical();
  if (const double epsilon = sampling_.epsilon_cutoff; epsilon > 0 && epsilon < 1)
    drop_below(epsilon * total_of(candidates_));
  if (const double eta = sampling_.eta_cutoff; eta > 0 && eta < 1) {
    drop_below(std::min(eta, std::sqrt(eta) * std::exp(-entropy_of(candidates_))) *
               total_of(candidates_));
  }

  // The standard's distributions differ from library to library; its engines do not.
  double rest = static_cast<double>(random_() >> 11) * 0x1p-53 * total_of(candidates_);
  for (const auto& [weight, token] : candidates_) {
    rest -= weight;
    if (rest < 0) return token;
  }
  return candidates_.front().token;
}

}  // namespace rushlight::tasks
