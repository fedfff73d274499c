// Whisper on audio of any length. Each window starts a segment or so before the last one's text
// ends. Long stretches of noise are not shown to the model.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "tasks/speech/recognizers.h"
#include "tasks/speech/voice_activity.h"
#include "tasks/speech/whisper_fallback.h"
#include "tasks/speech/whisper_text.h"

namespace rushlight::tasks {
namespace {

// A segment that no timestamp closes lasts to the end of the stretch.
std::vector<Syllable> syllables_of(std::span<const Token> tokens, Stretch stretch,
                                   const WhisperDecoder& decoder, const Recognition& job) {
  const AudioWindow& window = job.window;
  std::vector<Syllable> syllables;
  std::vector<std::string> texts;
  size_t begin = stretch.begin;
  const auto close = [&](size_t time) {
    const size_t end = std::max(begin, stretch.begin + std::min(time, stretch.size()));
    add_segment(syllables, std::exchange(texts, {}), window.start() + window.seconds(begin),
                window.start() + window.seconds(end), window.samples().subspan(begin, end - begin));
    begin = end;
  };
  TextStream stream(job.spellings, false);
  for (const Token token : tokens) {
    if (const std::optional<size_t> time = decoder.time_of(token)) {
      close(*time);
    } else if (std::string text = stream.push(token); !text.empty()) {
      texts.push_back(std::move(text));
    }
  }
  if (std::string rest = stream.finish(); !rest.empty()) texts.push_back(std::move(rest));
  close(SIZE_MAX);
  return syllables;
}

// Timestamps are rough, and a window should not start within a word. So this finds the middle of
// the quietest tenth of a second within reach.
size_t pause_near(size_t time, size_t reach, std::span<const float> samples, size_t second) {
  const size_t half = second / 20;
  size_t best = time;
  double least = INFINITY;
  for (size_t at = std::max(time, reach + half) - reach;
       at <= time + reach && at + half <= samples.size(); at += half / 5 + 1) {
    double energy = 1e-6;
    for (const float sample : samples.subspan(at - half, 2 * half)) energy += sample * sample;
    // Of pauses that are about as quiet, the nearest.
    const double cost =
        energy * static_cast<double>(reach + std::max(at, time) - std::min(at, time));
    if (cost >= least) continue;
    least = cost;
    best = at;
  }
  return best;
}

// Where the next window starts. The model often stops short, so what follows its text is heard
// again.
size_t next_start(std::span<const Syllable> heard, const AudioWindow& window, size_t second) {
  constexpr double kLeastOverlap = 3;
  constexpr double kMostOverlap = 12;
  constexpr double kUsualOverlap = 5;
  constexpr double kLeastProgress = 6;
  const double until = heard.empty() ? window.end() : heard.back().end;
  const double earliest = std::max(until - kMostOverlap, window.start() + kLeastProgress);
  double time = until - kUsualOverlap >= earliest ? until - kUsualOverlap : until;
  for (const Syllable& each : heard) {
    if (each.opens_segment && each.start >= earliest && each.start <= until - kLeastOverlap)
      time = each.start;
  }
  const auto at =
      static_cast<size_t>(std::max(time - window.start(), 1.0) * static_cast<double>(second));
  return std::min(std::max<size_t>(pause_near(at, second * 2 / 5, window.samples(), second), 1),
                  window.samples().size());
}

// Unless it ends on a lone timestamp, the model has more to say after its last whole segment.
bool stops_short(std::span<const Token> tokens, const WhisperDecoder& decoder, size_t size) {
  const auto is_time = [&](size_t i) { return decoder.time_of(tokens[i]).has_value(); };
  const size_t count = tokens.size();
  return count > 2 && is_time(count - 1) && is_time(count - 2) &&
         decoder.time_of(tokens[count - 2]) < size;
}

// The stretches of the window that are worth hearing. A recording that fits one window and has no
// noise to leave out is heard as it is, as transformers would hear it.
std::vector<Stretch> stretches_of(const AudioWindow& window) {
  const std::span<const float> samples = window.samples();
  std::vector<Stretch> sounds = find_sounds(samples, window.sample_rate());
  if (sounds.empty() || window.start() > 0 || !window.is_last()) return sounds;
  for (size_t i = 0; i <= sounds.size(); ++i) {
    const Stretch gap = {i == 0 ? 0 : sounds[i - 1].end,
                         i == sounds.size() ? samples.size() : sounds[i].begin};
    if (!is_digital_silence(gap.of(samples))) return sounds;
  }
  return {{0, samples.size()}};
}

class Listener {
 public:
  explicit Listener(const Recognition& job)
      : job_(job),
        window_(job.window),
        second_(window_.sample_rate()),
        decoder_(job.file, job.options.language, job.options.timestamps || !window_.is_last()),
        fallback_(decoder_, job.spellings, window_.sample_rate()) {}

  Transcript transcribe() {
    while (const std::optional<size_t> next = hear_window()) window_.advance(*next);
    if (!decoder_.gives_times()) {
      for (Syllable& syllable : all_) syllable.opens_segment = false;
    }
    Transcript transcript = transcript_of(all_);
    transcript.language = fallback_.language();
    return transcript;
  }

 private:
  struct Heard {
    std::vector<Syllable> syllables;
    bool stops_short = false;
  };

  // Hears the window's first stretch, and returns how far to move on, unless that was the end.
  std::optional<size_t> hear_window() {
    const size_t size = window_.samples().size();
    const std::vector<Stretch> stretches = stretches_of(window_);
    if (stretches.empty())
      return window_.is_last() ? std::nullopt : std::optional(next_start({}, window_, second_));
    const Stretch first = stretches[0];
    if (first.begin > 0) return first.begin;
    if (stretches.size() > 1 && decoder_.language().empty()) find_language(stretches);

    const Heard heard = hear(first);
    join_syllables(all_, heard.syllables, window_.start());
    const bool is_whole = first.end < size || window_.is_last();
    const size_t next = is_whole && !heard.stops_short
                            ? first.end
                            : std::min(first.end, next_start(heard.syllables, window_, second_));
    return window_.is_last() && next == size ? std::nullopt : std::optional(next);
  }

  // The first stretch alone may be one word, or a cough.
  void find_language(std::span<const Stretch> stretches) {
    std::vector<float> sounds;
    for (const Stretch stretch : stretches)
      std::ranges::copy(stretch.of(window_.samples()), std::back_inserter(sounds));
    fallback_.find_language(sounds);
  }

  // A decoder that loops or runs out of room never reaches the rest, so each half gets its turn.
  Heard hear(Stretch stretch) {
    constexpr size_t kShortestToHalve = 6;  // Seconds.
    const std::span<const float> samples = stretch.of(window_.samples());
    const auto [tokens, is_incomplete] = fallback_.hear(samples);
    if (!is_incomplete || samples.size() < kShortestToHalve * second_) {
      return {syllables_of(tokens, stretch, decoder_, job_),
              stops_short(tokens, decoder_, samples.size())};
    }
    const size_t middle =
        stretch.begin + pause_near(samples.size() / 2, samples.size() / 4, samples, second_);
    Heard both;
    for (const Stretch half : {Stretch{stretch.begin, middle}, Stretch{middle, stretch.end}}) {
      if (find_sounds(half.of(window_.samples()), window_.sample_rate()).empty()) continue;
      const Heard heard = hear(half);
      std::ranges::copy(heard.syllables, std::back_inserter(both.syllables));
      both.stops_short = heard.stops_short;
    }
    return both;
  }

  const Recognition& job_;
  AudioWindow& window_;
  size_t second_;
  WhisperDecoder decoder_;
  WhisperFallback fallback_;
  std::vector<Syllable> all_;
};

}  // namespace

Transcript recognize_with_whisper(const Recognition& job) { return Listener(job).transcribe(); }

}  // namespace rushlight::tasks
