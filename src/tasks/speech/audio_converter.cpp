#include "tasks/speech/audio_converter.h"

#include "support/error.h"
#include "tasks/speech/audio.h"

namespace rushlight::tasks {
namespace {

double ratio_of(int from_rate, int to_rate) {
  if (from_rate <= 0 || src_is_valid_ratio(static_cast<double>(to_rate) / from_rate) == 0)
    fail("expected a sample rate within 256 times of {} Hz, found {}", to_rate, from_rate);
  return static_cast<double>(to_rate) / from_rate;
}

void require_resampled(int error) {
  if (error != 0) fail("cannot resample the audio: {}", src_strerror(error));
}

}  // namespace

AudioConverter::AudioConverter(int from_rate, int channels, int to_rate)
    : ratio_(ratio_of(from_rate, to_rate)),
      downmix_(from_rate, channels),
      resampler_(nullptr, src_delete) {
  if (from_rate == to_rate) return;
  int error = 0;
  resampler_.reset(src_new(SRC_SINC_MEDIUM_QUALITY, 1, &error));
  require_resampled(error);
  mono_.reserve(kChunkFrames);  // Given a null pointer, libsamplerate does not flush.
}

void AudioConverter::push(std::span<const float> samples, bool is_last,
                          std::vector<float>& output) {
  if (resampler_ == nullptr) {
    downmix_.push(samples, is_last, output);
    return;
  }
  mono_.clear();
  downmix_.push(samples, is_last, mono_);
  SRC_DATA data = {.data_in = mono_.data(),
                   .input_frames = static_cast<long>(mono_.size()),
                   .output_frames = kChunkFrames,
                   .end_of_input = is_last ? 1 : 0,
                   .src_ratio = ratio_};
  do {
    const size_t done = output.size();
    output.resize(done + kChunkFrames);
    data.data_out = &output[done];
    require_resampled(src_process(resampler_.get(), &data));
    output.resize(done + data.output_frames_gen);
    data.data_in += data.input_frames_used;
    data.input_frames -= data.input_frames_used;
  } while (data.output_frames_gen > 0 || data.input_frames_used > 0);
}

}  // namespace rushlight::tasks
