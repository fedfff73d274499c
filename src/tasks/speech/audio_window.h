#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "tasks/speech/audio.h"

namespace rushlight::tasks {

/// The stretch of a recording that a model hears at once. It only moves forwards.
class AudioWindow {
 public:
  using Progress = std::function<void(double done, double total)>;

  /// `progress` may be empty. Throws, now or later, if a sample is not finite.
  AudioWindow(Audio& audio, size_t size, Progress progress);

  std::span<const float> samples() const {
    return std::span(held_).first(std::min(size_, held_.size()));
  }
  bool is_last() const { return held_.size() <= size_; }
  int sample_rate() const { return audio_.sample_rate(); }
  /// In seconds.
  double start() const { return seconds(start_); }
  double end() const { return seconds(start_ + samples().size()); }
  double seconds(size_t count) const { return static_cast<double>(count) / audio_.sample_rate(); }

  /// By at most the samples that it has.
  void advance(size_t count);

 private:
  Audio& audio_;
  size_t size_;
  Progress progress_;
  size_t start_ = 0;
  std::vector<float> held_;  // With one more sample, if there is one, to tell that there is.
  bool has_ended_ = false;
};

}  // namespace rushlight::tasks
