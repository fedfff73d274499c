// Streams of audio samples, as floats.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "tasks/speech/audio_bytes.h"

namespace rushlight::tasks {

/// How many frames are decoded or converted at a time.
inline constexpr size_t kChunkFrames = 4096;

class Audio {
 public:
  Audio() = default;
  Audio(const Audio&) = delete;
  Audio& operator=(const Audio&) = delete;
  virtual ~Audio() = default;

  int sample_rate() const { return sample_rate_; }
  int channels() const { return channels_; }
  /// In seconds, or 0 if it is not known before decoding.
  double duration() const { return duration_; }
  /// Why the stream ended early, or empty.
  const std::string& damage() const { return damage_; }
  /// Writes whole interleaved frames, and returns the sample count. A short count means the end.
  virtual size_t read(std::span<float> samples) = 0;

 protected:
  int sample_rate_ = 0;
  int channels_ = 1;
  double duration_ = 0;
  std::string damage_;
};

/// The file's sound, downmixed and resampled.
std::unique_ptr<Audio> open_audio(const AudioBytes& bytes, int sample_rate);
/// The samples must outlive the result.
std::unique_ptr<Audio> audio_in_memory(std::span<const float> samples, int sample_rate,
                                       int channels = 1);
/// Downmixed, and at this rate.
std::unique_ptr<Audio> resampled(std::unique_ptr<Audio> source, int sample_rate);

void require_whole_frames(std::span<const float> samples, int channels);
/// `first` is where in the recording they start, for the message.
void require_finite(std::span<const float> samples, size_t first, double samples_per_second);

}  // namespace rushlight::tasks
