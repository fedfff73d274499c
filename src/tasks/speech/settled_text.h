#pragma once

#include <span>
#include <vector>

#include "rushlight/transcriber.h"

namespace rushlight::tasks {

/// Decides which tokens of a live transcription are final. Each hypothesis is for a window that
/// overlaps the last one, so it repeats some settled text, though perhaps not word for word.
class SettledText {
 public:
  /// Without `has_exact_times`, the text counts for more than the times in finding what is new.
  explicit SettledText(bool has_exact_times) : has_exact_times_(has_exact_times) {}

  /// Returns the tokens that are newly settled, of a hypothesis from `start` to `end` seconds.
  /// Unless `is_final`, those near the end are left for a window that has heard what follows them.
  std::vector<TimedToken> settle(std::vector<TimedToken> hypothesis, double start, double end,
                                 bool is_final);
  bool has_pending() const { return !pending_.empty(); }

 private:
  size_t first_new(std::span<const TimedToken> hypothesis) const;
  size_t count_due(std::span<const TimedToken> tokens, double end) const;

  bool has_exact_times_;
  std::vector<TimedToken> recent_;   // The settled tokens that a window may still repeat.
  std::vector<TimedToken> pending_;  // What the last hypothesis had after them.
  bool ends_within_word_ = false;
};

}  // namespace rushlight::tasks
