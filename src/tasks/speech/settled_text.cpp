#include "tasks/speech/settled_text.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "tasks/speech/timed_tokens.h"

namespace rushlight::tasks {
namespace {

// The local alignment score of Smith and Waterman, between the end of `tail` and the end of a text
// that grows. Unrelated texts score about 0, and equal ones 1 for each byte.
class TailAlignment {
 public:
  explicit TailAlignment(std::string tail) : tail_(std::move(tail)), scores_(tail_.size() + 1) {}

  void append(std::string_view letters) {
    for (const char letter : letters) {
      int diagonal = 0;
      for (size_t i = 1; i < scores_.size(); ++i) {
        const int paired = diagonal + (tail_[i - 1] == letter ? 1 : -1);
        diagonal = scores_[i];
        scores_[i] = std::max({0, paired, scores_[i] - 1, scores_[i - 1] - 1});
      }
    }
  }

  int score() const { return scores_.back(); }

 private:
  std::string tail_;
  std::vector<int> scores_;
};

// Punctuation is often placed long after its word.
bool is_spoken(const TimedToken& token) { return !normalized_letters(token.text).empty(); }

double spoken_end(std::span<const TimedToken> tokens) {
  const auto last = std::find_if(tokens.rbegin(), tokens.rend() - 1, is_spoken);
  return last->end;
}

// Splits into words, or into single tokens where words ran together or `splits_all`.
std::vector<std::span<const TimedToken>> units_of(std::span<const TimedToken> tokens,
                                                  bool splits_all) {
  constexpr double kLongestWord = 2;
  std::vector<std::span<const TimedToken>> units;
  while (!tokens.empty()) {
    size_t count = 1;
    while (count < tokens.size() && !starts_word(tokens[count].text)) ++count;
    const auto word = tokens.first(count);
    const bool splits = splits_all || spoken_end(word) - word[0].start > kLongestWord;
    const size_t step = splits ? 1 : count;
    for (size_t at = 0; at < count; at += step) units.push_back(word.subspan(at, step));
    tokens = tokens.subspan(count);
  }
  return units;
}

}  // namespace

// Of the places where a word starts, takes the one up to which the hypothesis reads most like the
// end of the settled text. The times decide between repetitions, or where nothing reads alike.
size_t SettledText::first_new(std::span<const TimedToken> hypothesis) const {
  if (recent_.empty()) return 0;
  constexpr size_t kTailBytes = 32;
  const double bytes_per_second = has_exact_times_ ? 40 : 3;  // What a misplaced word costs.
  std::string tail;
  for (const TimedToken& token : recent_) tail += normalized_letters(token.text);
  TailAlignment alignment(tail.substr(tail.size() - std::min(tail.size(), kTailBytes)));
  const double settled_end = spoken_end(recent_);

  size_t best = 0;
  double best_score = -INFINITY;
  double previous_middle = -INFINITY;
  size_t count = 0;
  const auto consider = [&](double next_middle) {
    const double misplaced =
        std::max({previous_middle - settled_end, settled_end - next_middle, 0.0});
    if (const double score = alignment.score() - bytes_per_second * misplaced; score > best_score) {
      best_score = score;
      best = count;
    }
    previous_middle = next_middle;
  };
  for (const std::span<const TimedToken> unit : units_of(hypothesis, ends_within_word_)) {
    consider((unit[0].start + spoken_end(unit)) / 2);
    for (const TimedToken& token : unit) alignment.append(normalized_letters(token.text));
    count += unit.size();
  }
  consider(INFINITY);
  return best;
}

size_t SettledText::count_due(std::span<const TimedToken> tokens, double end) const {
  // A word that is left now waits one more second, and is then within 3 of its start.
  constexpr double kHoldback = 1.8;
  // A word that goes on into this last stretch is settled in parts, and not kept waiting.
  constexpr double kEdge = 0.3;
  size_t count = 0;
  for (; count < tokens.size(); ++count) {
    const TimedToken& token = tokens[count];
    const bool opens = count == 0 || starts_word(token.text);
    if (opens ? token.start >= end - kHoldback : token.start >= end - kEdge && is_spoken(token))
      break;
  }
  return count;
}

std::vector<TimedToken> SettledText::settle(std::vector<TimedToken> hypothesis, double start,
                                            double end, bool is_final) {
  const double slack = has_exact_times_ ? 0 : 1;
  std::erase_if(recent_, [&](const TimedToken& token) { return token.end < start - slack; });
  std::vector<TimedToken> tokens = std::move(hypothesis);
  tokens.erase(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(first_new(tokens)));

  // Noise after a word would put its estimate later in each window, and it would never be due.
  for (size_t i = 0; !has_exact_times_ && i < std::min(tokens.size(), pending_.size()); ++i) {
    if (normalized_letters(tokens[i].text) != normalized_letters(pending_[i].text)) break;
    tokens[i].start = std::min(tokens[i].start, pending_[i].start);
    tokens[i].end = std::min(tokens[i].end, pending_[i].end);
  }

  const size_t count = is_final ? tokens.size() : count_due(tokens, end);
  pending_.assign(tokens.begin() + static_cast<ptrdiff_t>(count), tokens.end());
  tokens.resize(count);
  if (count > 0) ends_within_word_ = !pending_.empty() && !starts_word(pending_[0].text);
  for (TimedToken& token : tokens) {
    if (!recent_.empty()) token.start = std::max(token.start, recent_.back().start);
    token.end = std::max(token.end, token.start);
    recent_.push_back(token);
  }
  return tokens;
}

}  // namespace rushlight::tasks
