#include "tasks/speech/audio.h"

#include <algorithm>
#include <vector>

#include <samplerate.h>

#include "support/error.h"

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

class Resampler final : public Audio {
 public:
  Resampler(std::unique_ptr<Audio> source, int rate)
      : source_(std::move(source)), state_(nullptr, src_delete), input_(kChunkFrames) {
    sample_rate_ = rate;
    duration_ = source_->duration();
    data_.src_ratio = static_cast<double>(rate) / source_->sample_rate();
    if (source_->sample_rate() <= 0 || src_is_valid_ratio(data_.src_ratio) == 0) {
      fail("expected a sample rate within 256 times of {} Hz, found {}", rate,
           source_->sample_rate());
    }
    int error = 0;
    state_.reset(src_new(SRC_SINC_MEDIUM_QUALITY, 1, &error));
    require(error);
  }

  size_t read(std::span<float> samples) override {
    size_t done = 0;
    while (done < samples.size()) {
      if (data_.input_frames == 0 && data_.end_of_input == 0) {
        const size_t count = source_->read(input_);
        damage_ = source_->damage();
        data_.data_in = input_.data();
        data_.input_frames = static_cast<long>(count);
        data_.end_of_input = count < input_.size() ? 1 : 0;
      }
      data_.data_out = &samples[done];
      data_.output_frames = static_cast<long>(samples.size() - done);
      require(src_process(state_.get(), &data_));
      data_.data_in += data_.input_frames_used;
      data_.input_frames -= data_.input_frames_used;
      done += data_.output_frames_gen;
      if (data_.end_of_input != 0 && data_.output_frames_gen == 0 && data_.input_frames_used == 0)
        break;
    }
    return done;
  }

 private:
  static void require(int error) {
    if (error != 0) fail("cannot resample the audio: {}", src_strerror(error));
  }

  std::unique_ptr<Audio> source_;
  std::unique_ptr<SRC_STATE, SRC_STATE* (*)(SRC_STATE*)> state_;
  std::vector<float> input_;
  SRC_DATA data_{};
};

}  // namespace

std::unique_ptr<Audio> audio_in_memory(std::span<const float> samples, int sample_rate,
                                       int channels) {
  if (channels < 1 || samples.size() % channels != 0)
    fail("expected whole frames of {} channels, found {} samples", channels, samples.size());
  return std::make_unique<AudioInMemory>(samples, sample_rate, channels);
}

std::unique_ptr<Audio> resampled(std::unique_ptr<Audio> source, int sample_rate) {
  source = downmixed(std::move(source));
  if (source->sample_rate() == sample_rate) return source;
  return std::make_unique<Resampler>(std::move(source), sample_rate);
}

}  // namespace rushlight::tasks
