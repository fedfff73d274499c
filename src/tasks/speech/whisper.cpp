// Whisper on audio of any length. Each window starts a segment or so before the last one's text
// ends.
#include <algorithm>
#include <cmath>
#include <utility>

#include "tasks/speech/recognizers.h"
#include "tasks/speech/whisper_decoder.h"
#include "tasks/speech/whisper_text.h"

namespace rushlight::tasks {
namespace {

// A segment that no timestamp closes lasts to the end of the window.
std::vector<Syllable> syllables_of(std::span<const Token> tokens, const WhisperDecoder& decoder,
                                   const Recognition& job) {
  const AudioWindow& window = job.window;
  std::vector<Syllable> syllables;
  std::vector<std::string> texts;
  size_t begin = 0;
  const auto close = [&](size_t time) {
    const size_t end = std::clamp(time, begin, window.samples().size());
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
// the quietest tenth of a second nearby.
size_t pause_near(size_t time, std::span<const float> samples, size_t second) {
  const size_t reach = second * 2 / 5;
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
  return std::min(std::max<size_t>(pause_near(at, window.samples(), second), 1),
                  window.samples().size());
}

// Unless it ends on a lone timestamp, the model has more to say after its last whole segment.
bool stops_short(std::span<const Token> tokens, const WhisperDecoder& decoder, size_t size) {
  const auto is_time = [&](size_t i) { return decoder.time_of(tokens[i]).has_value(); };
  const size_t count = tokens.size();
  return count > 2 && is_time(count - 1) && is_time(count - 2) &&
         decoder.time_of(tokens[count - 2]) < size;
}

}  // namespace

Transcript recognize_with_whisper(const Recognition& job) {
  AudioWindow& window = job.window;
  WhisperDecoder decoder(job.file, job.options.language,
                         job.options.timestamps || !window.is_last());
  std::vector<Syllable> all;
  while (true) {
    std::vector<Token> tokens;
    if (!window.is_blank()) tokens = decoder.decode(window.samples());
    const std::vector<Syllable> heard = syllables_of(tokens, decoder, job);
    join_syllables(all, heard, window.start());
    const size_t size = window.samples().size();
    const size_t next = next_start(heard, window, job.file.count("sample_rate"));
    if (window.is_last() && (next == size || !stops_short(tokens, decoder, size))) break;
    window.advance(next);
  }
  Transcript transcript = transcript_of(all);
  transcript.language = decoder.language();
  return transcript;
}

}  // namespace rushlight::tasks
