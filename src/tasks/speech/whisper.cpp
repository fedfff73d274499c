// Whisper on audio of any length. Each window starts where the last whole segment ended.
#include <algorithm>
#include <cmath>

#include "tasks/speech/recognizers.h"
#include "tasks/speech/timed_tokens.h"
#include "tasks/speech/whisper_decoder.h"

namespace rushlight::tasks {
namespace {

// Its ends count samples from the window's start.
struct Segment {
  std::string text;
  size_t begin;
  size_t end;
};

// One that no timestamp closes lasts to the end of the window.
std::vector<Segment> segments_of(std::span<const Token> tokens, const WhisperDecoder& decoder,
                                 const Recognition& job) {
  const size_t size = job.window.samples().size();
  std::vector<Segment> segments;
  TextStream stream(job.spellings, false);
  Segment open = {"", 0, size};
  const auto close = [&](size_t time) {
    if (!open.text.empty())
      segments.push_back({open.text + stream.finish(), open.begin, std::max(time, open.begin)});
    open = {"", time, size};
  };
  for (const Token token : tokens) {
    if (const std::optional<size_t> time = decoder.time_of(token)) {
      close(std::min(*time, size));
    } else {
      open.text += stream.push(token);
    }
  }
  close(size);
  return segments;
}

// Timestamps are rough, and a window that starts within a word doubles it or drops it. So this
// finds the middle of the quietest tenth of a second nearby.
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

// Drops the segments that the next window will hear better, and returns where that starts.
size_t hand_over(std::vector<Segment>& segments, std::span<const float> samples, size_t second) {
  const size_t size = samples.size();
  const size_t edge = size - std::min(2 * second, size / 2);
  if (segments.empty()) return edge;
  size_t time = segments.back().end;
  if (time > edge) {
    const size_t previous_end = segments.size() > 1 ? segments.end()[-2].end : 0;
    const size_t start = previous_end >= second ? previous_end : segments.back().begin;
    if (start >= second) {
      segments.pop_back();
      time = start;
    }
  }
  return std::clamp<size_t>(pause_near(std::max(time, second), samples, second), 1, size);
}

}  // namespace

Transcript recognize_with_whisper(const Recognition& job) {
  AudioWindow& window = job.window;
  WhisperDecoder decoder(job.file, job.options.language,
                         job.options.timestamps || !window.is_last());
  Transcript transcript;
  while (true) {
    std::vector<Segment> segments;
    if (!window.is_blank()) segments = segments_of(decoder.decode(window.samples()), decoder, job);
    const size_t next =
        window.is_last() ? 0 : hand_over(segments, window.samples(), job.file.count("sample_rate"));
    for (const auto& [text, begin, end] : segments) {
      transcript.text += text;
      const double earliest = transcript.segments.empty() ? 0 : transcript.segments.back().end;
      const auto time_of = [&](size_t at) {
        return std::max(earliest, window.start() + window.seconds(at));
      };
      if (std::string words = without_margins(text); !words.empty())
        transcript.segments.push_back({std::move(words), time_of(begin), time_of(end)});
    }
    if (window.is_last()) break;
    window.advance(next);
  }
  transcript.text = without_margins(transcript.text);
  transcript.language = decoder.language();
  return transcript;
}

}  // namespace rushlight::tasks
