#include "tasks/speech/recognizers.h"

#include <algorithm>

#include "support/error.h"
#include "tasks/speech/timed_tokens.h"
#include "tasks/speech/voice_activity.h"

namespace rushlight::tasks {

Transcript transcribe_by_time(Recognizer& recognizer, size_t frame_samples,
                              const TranscribeOptions& options, AudioWindow& window) {
  const auto recognize = [&]() -> std::vector<TimedToken> {
    if (find_activity(window.samples(), window.sample_rate()).empty()) return {};
    return recognizer.recognize(window.samples(), window.start());
  };
  std::vector<TimedToken> tokens = recognize();
  size_t reported = 0;
  while (!window.is_last()) {
    const double end = window.end();
    const size_t size = window.samples().size();
    // A sixth of it overlaps, in whole frames, so that the windows' times agree.
    window.advance(size - size / 6 / frame_samples * frame_samples);
    const auto overlap = std::ranges::lower_bound(tokens, window.start(), {}, &TimedToken::start);
    const size_t settled = std::max(whole_words_among(tokens, overlap - tokens.begin()), reported);
    report_words(options, std::span(tokens).first(settled).subspan(reported));
    reported = settled;
    join_windows(tokens, recognize(), window.start(), end);
  }
  report_words(options, std::span(tokens).subspan(reported));
  return transcript_of(std::move(tokens));
}

void refuse_language(const TranscribeOptions& options) {
  if (!options.language.empty()) fail("language: this model cannot be told one; leave it out");
}

std::span<const float> encode_samples(TaskFile& file, std::span<const float> samples) {
  file.run("features", {TensorView::dense(samples.data(), DType::kF32, {std::ssize(samples)})});
  const std::vector<float> features(file.floats(0).begin(), file.floats(0).end());
  const int64_t count = std::ssize(features);
  if (file.settings().find("mel_bins")) {
    const int64_t bins = file.count("mel_bins");
    if (count % bins != 0) fail("the file's methods do not fit its settings");
    file.run("encoder", {TensorView::dense(features.data(), DType::kF32, {1, count / bins, bins})});
  } else {
    file.run("encoder", {TensorView::dense(features.data(), DType::kF32, {1, count})});
  }
  return file.floats(0);
}

}  // namespace rushlight::tasks
