#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tasks/speech/audio_converter.h"
#include "tasks/speech/recognizers.h"
#include "tasks/speech/settled_text.h"

namespace rushlight::tasks {

/// What a model takes, in samples.
struct WindowLimits {
  int64_t second = 0;
  int64_t frame = 0;
  int64_t window = 0;
};

/// Runs a model that was trained on whole recordings over the last seconds of sound, once a second.
class LiveTranscription {
 public:
  LiveTranscription(std::unique_ptr<Recognizer> recognizer, WindowLimits limits, int sample_rate,
                    int channels, TranscribeOptions options);

  void feed(std::span<const float> samples);
  Transcript finish();

 private:
  void recognize(bool is_last);
  void forget_old_sound(bool has_paused);
  size_t samples_in(double seconds) const;
  double seconds_of(size_t samples) const;
  size_t unheard() const { return window_.size() - heard_; }

  std::unique_ptr<Recognizer> recognizer_;
  WindowLimits limits_;
  int sample_rate_;
  int channels_;
  TranscribeOptions options_;
  AudioConverter converter_;
  SettledText settled_;
  size_t fed_ = 0;  // Samples, before conversion.
  std::vector<float> window_;
  size_t start_ = 0;  // Where the window is in the recording.
  size_t heard_ = 0;  // How much of the window the last pass covered.
  std::vector<TimedToken> tokens_;
};

}  // namespace rushlight::tasks
