// Voice activity detection. Models hallucinate words in noise, often with high confidence.
// Every measure here is relative, so faint speech is found as surely as loud speech.
#pragma once

#include <span>
#include <vector>

namespace rushlight::tasks {

/// In samples.
struct SampleRange {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  std::span<const float> of(std::span<const float> samples) const {
    return samples.subspan(begin, size());
  }
};

/// Whether the samples are constant, but for what converting them to 16 bits may add.
bool is_digital_silence(std::span<const float> samples);

/// The ranges in which the level rises and falls as it does with syllables. Steady noise of any
/// colour is left out where it lasts 4 s or more, or is all that there is.
std::vector<SampleRange> find_activity(std::span<const float> samples, int sample_rate);

/// Whether any such sound has a pitch, as a vowel has, and a click or a rustle has not.
bool has_voice(std::span<const float> samples, int sample_rate);

/// The middle of the quietest tenth of a second within `reach` of `time`, so that a window does not
/// start within a word. All three are in samples, as is `second`.
size_t pause_near(size_t time, size_t reach, std::span<const float> samples, size_t second);

}  // namespace rushlight::tasks
