#include "tasks/generation/beam_search.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "tasks/generation/sampler.h"

namespace rushlight::tasks {
namespace {

struct Hypothesis {
  std::vector<Token> tokens;
  float score = 0;
};

struct Continuation {
  float score;
  int64_t beam;
  Token token;
};

// Keeps the `most` best in `kept`, best first. Of equal ones, the earlier stays ahead.
template <class Scored>
void keep_best(std::vector<Scored>& kept, Scored next, size_t most) {
  const auto place = std::ranges::upper_bound(kept, next.score, std::greater(), &Scored::score);
  kept.insert(place, std::move(next));
  if (kept.size() > most) kept.pop_back();
}

void to_log_probabilities(std::span<float> logits) {
  const float peak = logits[likeliest(logits)];
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  const auto log_total = static_cast<float>(std::log(total));
  for (float& logit : logits) logit = logit - peak - log_total;
}

class Beams {
 public:
  Beams(TaskFile& file, const BeamSearch& search)
      : file_(file),
        search_(search),
        count_(static_cast<size_t>(file.count("beams"))),
        running_{{{search.start}}} {
    constexpr size_t kMaxBeams = 64;
    if (count_ > kMaxBeams) fail("expected at most {} beams, found {}", kMaxBeams, count_);
    const JsonValue settings = file.settings()["sampling"];
    if (const auto penalty = settings.find("length_penalty")) length_penalty_ = penalty->real();
    if (const auto flag = settings.find("renormalize_logits")) renormalizes_ = flag->boolean();
    if (const auto early = settings.find("early_stopping")) {
      never_stops_early_ = early->kind() == JsonValue::Kind::kString;
      stops_early_ = !never_stops_early_ && early->boolean();
    }
  }

  std::vector<Token> best() {
    for (int64_t length = 1;; ++length) {
      advance(continuations(length - 1), length);
      if (running_.empty() || is_settled(length)) break;
      file_.run("reorder", {TensorView::dense(parents_.data(), DType::kI64, {std::ssize(parents_)}),
                            TensorView::dense(&length, DType::kI64, {})});
    }
    if (finished_.empty()) fail("the generation settings rule out every token");
    return {finished_[0].tokens.begin() + 1, finished_[0].tokens.end()};
  }

 private:
  // So many that all the beams can go on, even if each may also end with each stop token.
  std::vector<Continuation> continuations(int64_t position) {
    std::vector<Token> last(count_);
    for (size_t beam = 0; beam < running_.size(); ++beam) last[beam] = running_[beam].tokens.back();
    file_.run("step", {TensorView::dense(last.data(), DType::kI64, {std::ssize(last), 1}),
                       TensorView::dense(&position, DType::kI64, {})});
    const std::span<const float> logits = file_.floats(0);
    const size_t vocabulary = logits.size() / count_;
    const size_t wanted = count_ * (1 + std::max<size_t>(search_.stop_tokens.size(), 1));
    std::vector<Continuation> best;
    for (size_t beam = 0; beam < running_.size(); ++beam) {
      const std::span<const float> own = logits.subspan(beam * vocabulary, vocabulary);
      scores_.assign(own.begin(), own.end());
      to_log_probabilities(scores_);
      search_.processors.apply(scores_, running_[beam].tokens);
      if (renormalizes_) to_log_probabilities(scores_);
      for (Token token = 0; token < std::ssize(scores_); ++token) {
        const float score = running_[beam].score + scores_[token];
        if (score > (best.size() < wanted ? -INFINITY : best.back().score))
          keep_best(best, {score, static_cast<int64_t>(beam), token}, wanted);
      }
    }
    return best;
  }

  // `length` counts the new token, and not the start.
  void advance(const std::vector<Continuation>& best, int64_t length) {
    std::vector<Hypothesis> next;
    parents_.assign(count_, 0);
    for (size_t rank = 0; rank < best.size(); ++rank) {
      const auto [score, beam, token] = best[rank];
      Hypothesis longer = {running_[beam].tokens, score};
      longer.tokens.push_back(token);
      if (length + 1 == search_.max_length || std::ranges::count(search_.stop_tokens, token) > 0) {
        longer.score = penalized(score, length);
        if (rank < count_) keep_best(finished_, std::move(longer), count_);
      } else if (next.size() < count_) {
        parents_[next.size()] = beam;
        next.push_back(std::move(longer));
      }
    }
    running_ = std::move(next);
  }

  // Whether the best running beam is taken to have no chance against those that have finished.
  bool is_settled(int64_t length) const {
    if (finished_.size() < count_) return false;
    if (never_stops_early_ && length_penalty_ > 0) length = search_.max_length - 1;
    return stops_early_ || penalized(running_[0].score, length) <= finished_.back().score;
  }

  float penalized(float score, int64_t length) const {
    return score / static_cast<float>(std::pow(length, length_penalty_));
  }

  TaskFile& file_;
  const BeamSearch& search_;
  size_t count_;
  double length_penalty_ = 1;
  bool renormalizes_ = false;
  bool stops_early_ = false;
  bool never_stops_early_ = false;

  std::vector<Hypothesis> running_;
  std::vector<Hypothesis> finished_;  // Their scores have the length penalty.
  std::vector<int64_t> parents_;      // The row of the cache that each running beam goes on from.
  std::vector<float> scores_;
};

}  // namespace

std::vector<Token> search_beams(TaskFile& file, const BeamSearch& search) {
  return Beams(file, search).best();
}

}  // namespace rushlight::tasks
