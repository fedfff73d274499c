#pragma once

#include <memory>
#include <span>
#include <vector>

#include <samplerate.h>

#include "tasks/speech/downmix.h"

namespace rushlight::tasks {

/// Downmixes and resamples sound as it arrives.
class AudioConverter {
 public:
  AudioConverter(int from_rate, int channels, int to_rate);

  /// Takes whole interleaved frames, and appends what is ready to `output`.
  void push(std::span<const float> samples, bool is_last, std::vector<float>& output);

 private:
  double ratio_;
  Downmix downmix_;
  std::unique_ptr<SRC_STATE, SRC_STATE* (*)(SRC_STATE*)> resampler_;  // Null if the rates agree.
  std::vector<float> mono_;
};

}  // namespace rushlight::tasks
