#include "tasks/speech/audio.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/error.h"
#include "tasks/speech/audio_converter.h"

namespace rushlight::tasks {
namespace {

class AudioInMemory final : public Audio {
 public:
  AudioInMemory(std::span<const float> samples, int rate, int channels) : samples_(samples) {
    sample_rate_ = rate;
    channels_ = channels;
    duration_ = static_cast<double>(samples.size()) / channels / rate;
  }

  size_t read(std::span<float> samples) override {
    const size_t count = std::min(samples.size(), samples_.size() - position_);
    std::ranges::copy(samples_.subspan(position_, count), samples.begin());
    position_ += count;
    return count;
  }

 private:
  std::span<const float> samples_;
  size_t position_ = 0;
};

class Converted final : public Audio {
 public:
  Converted(std::unique_ptr<Audio> source, int rate)
      : source_(std::move(source)),
        converter_(source_->sample_rate(), source_->channels(), rate),
        input_(std::max<size_t>(kChunkFrames / source_->channels(), 1) * source_->channels()) {
    sample_rate_ = rate;
    duration_ = source_->duration();
  }

  size_t read(std::span<float> samples) override {
    while (ready_.size() < samples.size() && !has_ended_) {
      const size_t count = source_->read(input_);
      damage_ = source_->damage();
      has_ended_ = count < input_.size();
      converter_.push(std::span(input_).first(count), has_ended_, ready_);
    }
    const ptrdiff_t count = std::min(std::ssize(samples), std::ssize(ready_));
    std::copy_n(ready_.begin(), count, samples.begin());
    ready_.erase(ready_.begin(), ready_.begin() + count);
    return count;
  }

 private:
  std::unique_ptr<Audio> source_;
  AudioConverter converter_;
  std::vector<float> input_;
  std::vector<float> ready_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Audio> audio_in_memory(std::span<const float> samples, int sample_rate,
                                       int channels) {
  require_whole_frames(samples, channels);
  return std::make_unique<AudioInMemory>(samples, sample_rate, channels);
}

std::unique_ptr<Audio> resampled(std::unique_ptr<Audio> source, int sample_rate) {
  if (source->channels() == 1 && source->sample_rate() == sample_rate) return source;
  return std::make_unique<Converted>(std::move(source), sample_rate);
}

void require_whole_frames(std::span<const float> samples, int channels) {
  if (channels < 1 || samples.size() % channels != 0)
    fail("expected whole frames of {} channels, found {} samples", channels, samples.size());
}

void require_finite(std::span<const float> samples, size_t first, double samples_per_second) {
  for (size_t i = 0; i < samples.size(); ++i) {
    if (std::isfinite(samples[i])) continue;
    fail("expected finite samples, found {} near {:.2f} s", samples[i],
         static_cast<double>(first + i) / samples_per_second);
  }
}

}  // namespace rushlight::tasks
