#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "tasks/speech/audio.h"

namespace rushlight::tasks {

/// A sliding window over a recording, of the model's input length. It only moves forwards.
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

  /// `count` must not exceed the size of `samples()`.
  void advance(size_t count);

 private:
  Audio& audio_;
  size_t size_;
  Progress progress_;
  size_t start_ = 0;
  std::vector<float> held_;  // Has one sample of lookahead, to detect the end.
  bool has_ended_ = false;
};

}  // namespace rushlight::tasks
