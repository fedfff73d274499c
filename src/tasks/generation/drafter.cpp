#include "tasks/generation/drafter.h"

#include <algorithm>

namespace rushlight::tasks {
namespace {

// Where the text went on after an earlier occurrence of its last `length` tokens.
struct Match {
  size_t length = 0;
  size_t next = 0;
};

// The latest of the longest.
Match best_match(std::span<const Token> text, size_t longest) {
  Match best;
  for (size_t next = text.size() - 1; next > 0 && best.length < longest; --next) {
    size_t length = 0;
    while (length < std::min(next, longest) &&
           text[next - 1 - length] == text[text.size() - 1 - length]) {
      ++length;
    }
    if (length > best.length) best = {length, next};
  }
  return best;
}

}  // namespace

// Until the text has shown otherwise, a longer match is taken to be the more reliable.
double Drafter::chance_after(size_t match) const {
  constexpr double kPriorTries = 2;
  const auto length = static_cast<double>(std::min(match, kLongestMatch));
  const Record& record = records_[std::min(match, kLongestMatch)];
  return (record.hits + kPriorTries * length / (kLongestMatch + 2)) / (record.tries + kPriorTries);
}

std::span<const Token> Drafter::after(std::span<const Token> text, size_t most) {
  // Checking one more token takes up to a fifth of a step's time, and more over a long context.
  constexpr double kLeastChance = 0.35;
  constexpr double kMemory = 0.95;
  Record& record = records_[last_match_];
  record = {record.hits * kMemory + (text.back() == last_guess_ ? 1 : 0),
            record.tries * kMemory + 1};
  const Match match = best_match(text, kLongestMatch);
  last_match_ = match.length;
  last_guess_ = text[match.next];

  draft_.clear();
  for (double chance = 1; match.length > 0 && draft_.size() < most;) {
    chance *= chance_after(match.length + draft_.size());
    if (chance < kLeastChance) break;
    // A match that runs into the end of the text goes on in the draft, as in a repeated phrase.
    const size_t at = match.next + draft_.size();
    draft_.push_back(at < text.size() ? text[at] : draft_[at - text.size()]);
  }
  return draft_;
}

}  // namespace rushlight::tasks
