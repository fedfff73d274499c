#include "tasks/speech/live.h"

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "tasks/speech/timed_tokens.h"
#include "tasks/speech/voice_activity.h"

namespace rushlight::tasks {
namespace {

// All in seconds. A step is a second, less what the resampler holds back.
constexpr double kStep = 0.95;
// A backlog is taken in longer steps, so that a slow machine catches up.
constexpr double kLongestStep = 8;
// The sound that each pass hears again. Its cost grows with this, and so does its accuracy.
constexpr double kContext = 7;
// Whisper encodes 30 s whatever it is given, so more costs it only the decoding.
constexpr double kWhisperContext = 15;
constexpr double kReachForPause = 0.5;
// After this long with no syllable, no later sound will change the words.
constexpr double kPause = 1.5;
constexpr int64_t kShortestWindow = 25;

int checked_channels(int channels) {
  constexpr int kMaxChannels = 1024;
  if (channels < 1 || channels > kMaxChannels)
    fail("channels: expected 1 to {}, found {}", kMaxChannels, channels);
  return channels;
}

}  // namespace

LiveTranscription::LiveTranscription(std::unique_ptr<Recognizer> recognizer, WindowLimits limits,
                                     int sample_rate, int channels, TranscribeOptions options)
    : recognizer_(std::move(recognizer)),
      limits_(limits),
      sample_rate_(sample_rate),
      channels_(checked_channels(channels)),
      options_(std::move(options)),
      converter_(sample_rate, channels, static_cast<int>(limits.second)),
      settled_(recognizer_->times_tokens()) {
  if (limits.window < kShortestWindow * limits.second || limits.frame > limits.second) {
    fail(
        "live transcription needs a model with a window of {} s or more, and frames of 1 s or less",
        kShortestWindow);
  }
}

void LiveTranscription::feed(std::span<const float> samples) {
  require_whole_frames(samples, channels_);
  require_finite(samples, fed_, static_cast<double>(sample_rate_) * channels_);
  fed_ += samples.size();
  const size_t half_second = std::max<size_t>(sample_rate_ / 2, 1) * channels_;
  while (!samples.empty()) {
    const size_t count = std::min(samples.size(), half_second);
    converter_.push(samples.first(count), false, window_);
    samples = samples.subspan(count);
    if (seconds_of(unheard()) >= (samples.empty() ? kStep : kLongestStep)) recognize(false);
  }
}

Transcript LiveTranscription::finish() {
  converter_.push({}, true, window_);
  recognize(true);
  Transcript transcript = transcript_of(std::move(tokens_));
  if (!recognizer_->times_tokens()) {
    transcript.words.clear();
    transcript.tokens.clear();
  }
  transcript.language = recognizer_->language();
  transcript.duration = seconds_of(start_ + window_.size());
  return transcript;
}

void LiveTranscription::recognize(bool is_last) {
  const auto is_quiet = [&](size_t count) {
    const auto last = std::span(window_).last(std::min(count, window_.size()));
    return find_activity(last, static_cast<int>(limits_.second)).empty();
  };
  const double start = seconds_of(start_);
  const double end = seconds_of(start_ + window_.size());
  const bool has_paused = is_quiet(samples_in(kPause));
  if (settled_.has_pending() || !has_paused || !is_quiet(unheard() + samples_in(kPause))) {
    const std::vector<TimedToken> tokens =
        settled_.settle(recognizer_->recognize(window_, start), start, end, is_last || has_paused);
    if (options_.keeps_transcript) tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    report_words(options_, tokens);
  }
  forget_old_sound(has_paused);
  if (options_.progress) options_.progress(end, is_last ? end : 0);
}

void LiveTranscription::forget_old_sound(bool has_paused) {
  // A pause makes estimated times poor, and invites Whisper to make words up.
  const bool starts_afresh = has_paused && !recognizer_->times_tokens();
  const double context = recognizer_->times_tokens() ? kContext : kWhisperContext;
  const size_t kept = samples_in(starts_afresh ? kReachForPause : context);
  if (window_.size() > kept) {
    size_t count = window_.size() - kept;
    if (!starts_afresh)
      count = pause_near(count, samples_in(kReachForPause), window_, limits_.second);
    count -= count % limits_.frame;  // So that the windows' times agree.
    window_.erase(window_.begin(), window_.begin() + static_cast<ptrdiff_t>(count));
    start_ += count;
  }
  heard_ = window_.size();
}

size_t LiveTranscription::samples_in(double seconds) const {
  return static_cast<size_t>(seconds * static_cast<double>(limits_.second));
}

double LiveTranscription::seconds_of(size_t samples) const {
  return static_cast<double>(samples) / static_cast<double>(limits_.second);
}

}  // namespace rushlight::tasks
