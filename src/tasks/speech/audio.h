// Sound as floats, read a piece at a time.
#pragma once

#include <memory>
#include <span>
#include <string>

namespace rushlight::tasks {

/// How many frames are decoded or converted at a time.
inline constexpr size_t kPieceFrames = 4096;

class Audio {
 public:
  Audio() = default;
  Audio(const Audio&) = delete;
  Audio& operator=(const Audio&) = delete;
  virtual ~Audio() = default;

  virtual int sample_rate() const = 0;
  virtual int channels() const { return 1; }
  /// In seconds, as far as it is known beforehand; otherwise 0.
  virtual double duration() const = 0;
  /// Fills whole frames, each a sample of every channel, and returns how many samples it wrote.
  /// Fewer than were asked for means that they are the last.
  virtual size_t read(std::span<float> samples) = 0;
  /// Why it ended early, or empty.
  virtual std::string damage() const { return {}; }
};

/// The samples must outlive the result.
std::unique_ptr<Audio> audio_in_memory(std::span<const float> samples, int sample_rate,
                                       int channels = 1);
/// One channel: the mean of the source's, with those inverted that would otherwise cancel the rest.
std::unique_ptr<Audio> downmixed(std::unique_ptr<Audio> source);
/// Downmixed, and at this rate.
std::unique_ptr<Audio> resampled(std::unique_ptr<Audio> source, int sample_rate);

}  // namespace rushlight::tasks
