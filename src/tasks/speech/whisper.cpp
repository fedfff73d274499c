// Whisper on audio of any length. Each window overlaps the previous one's text by about a segment.
// Long stretches of noise are not shown to the model.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "tasks/speech/recognizers.h"
#include "tasks/speech/timed_tokens.h"
#include "tasks/speech/voice_activity.h"
#include "tasks/speech/whisper_fallback.h"
#include "tasks/speech/whisper_text.h"

namespace rushlight::tasks {
namespace {

// `samples` begin `start` seconds in. A segment that no timestamp closes lasts to their end.
std::vector<SegmentToken> pieces_of(std::span<const Token> tokens, std::span<const float> samples,
                                    double start, const WhisperDecoder& decoder,
                                    SpeechModel model) {
  const auto rate = static_cast<double>(model.file.count("sample_rate"));
  std::vector<SegmentToken> pieces;
  std::vector<std::string> texts;
  size_t begin = 0;
  const auto close = [&](size_t time) {
    const size_t end = std::max(begin, std::min(time, samples.size()));
    add_segment(pieces, std::exchange(texts, {}), start + static_cast<double>(begin) / rate,
                start + static_cast<double>(end) / rate, samples.subspan(begin, end - begin));
    begin = end;
  };
  TextStream stream(model.spellings, false);
  for (const Token token : tokens) {
    if (const std::optional<size_t> time = decoder.time_of(token)) {
      close(*time);
    } else if (std::string text = stream.push(token); !text.empty()) {
      texts.push_back(std::move(text));
    }
  }
  if (std::string rest = stream.finish(); !rest.empty()) texts.push_back(std::move(rest));
  close(SIZE_MAX);
  return pieces;
}

// Where the next window starts. The model often stops short, so the audio after its text is decoded
// again.
size_t next_start(std::span<const SegmentToken> heard, const AudioWindow& window, size_t second) {
  constexpr double kMinOverlap = 3;
  constexpr double kMaxOverlap = 12;
  constexpr double kUsualOverlap = 5;
  constexpr double kMinProgress = 6;
  const double until = heard.empty() ? window.end() : heard.back().end;
  const double earliest = std::max(until - kMaxOverlap, window.start() + kMinProgress);
  double time = until - kUsualOverlap >= earliest ? until - kUsualOverlap : until;
  for (const SegmentToken& each : heard) {
    if (each.opens_segment && each.start >= earliest && each.start <= until - kMinOverlap)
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

// The ranges of the window that may hold speech. A recording that fits one window and has no
// noise to skip is decoded whole, as transformers would decode it.
std::vector<SampleRange> active_ranges(const AudioWindow& window) {
  const std::span<const float> samples = window.samples();
  std::vector<SampleRange> sounds = find_activity(samples, window.sample_rate());
  if (sounds.empty() || window.start() > 0 || !window.is_last()) return sounds;
  for (size_t i = 0; i <= sounds.size(); ++i) {
    const SampleRange gap = {i == 0 ? 0 : sounds[i - 1].end,
                             i == sounds.size() ? samples.size() : sounds[i].begin};
    if (!is_digital_silence(gap.of(samples))) return sounds;
  }
  return {{0, samples.size()}};
}

class WindowLoop {
 public:
  WindowLoop(SpeechModel model, const TranscribeOptions& options, AudioWindow& window)
      : model_(model),
        options_(options),
        window_(window),
        second_(window_.sample_rate()),
        decoder_(model.file, options.language, options.timestamps || !window_.is_last()),
        fallback_(decoder_, model.spellings, window_.sample_rate()) {}

  Transcript transcribe() {
    while (const std::optional<size_t> next = decode_window()) {
      window_.advance(*next);
      report(whole_words_among(all_, count_final(all_, window_.start())));
    }
    report(all_.size());
    if (!decoder_.gives_times()) {
      for (SegmentToken& piece : all_) piece.opens_segment = false;
    }
    Transcript transcript = transcript_of(all_);
    transcript.language = fallback_.language();
    return transcript;
  }

 private:
  struct Decoded {
    std::vector<SegmentToken> pieces;
    bool stops_short = false;
  };

  void report(size_t settled) {
    if (settled <= reported_) return;
    report_words(options_, tokens_of(std::span(all_).first(settled).subspan(reported_)));
    reported_ = settled;
  }

  // Decodes the window's first range. Returns how far to advance, or nothing at the audio's end.
  std::optional<size_t> decode_window() {
    const size_t size = window_.samples().size();
    const std::vector<SampleRange> ranges = active_ranges(window_);
    if (ranges.empty())
      return window_.is_last() ? std::nullopt : std::optional(next_start({}, window_, second_));
    const SampleRange first = ranges[0];
    if (first.begin > 0) return first.begin;
    if (ranges.size() > 1 && decoder_.language().empty()) find_language(ranges);

    const Decoded heard = decode(first);
    merge_window(all_, heard.pieces, window_.start());
    const bool is_whole = first.end < size || window_.is_last();
    const size_t next = is_whole && !heard.stops_short
                            ? first.end
                            : std::min(first.end, next_start(heard.pieces, window_, second_));
    return window_.is_last() && next == size ? std::nullopt : std::optional(next);
  }

  // The first range alone may be one word, or a cough.
  void find_language(std::span<const SampleRange> ranges) {
    std::vector<float> sounds;
    for (const SampleRange range : ranges)
      std::ranges::copy(range.of(window_.samples()), std::back_inserter(sounds));
    fallback_.find_language(sounds);
  }

  // A decoder that loops or runs out of room never reaches the rest, so each half is retried.
  Decoded decode(SampleRange range) {
    constexpr size_t kShortestToHalve = 6;  // Seconds.
    const std::span<const float> samples = range.of(window_.samples());
    const auto [tokens, is_incomplete] = fallback_.decode(samples);
    if (!is_incomplete || samples.size() < kShortestToHalve * second_) {
      return {pieces_of(tokens, samples, window_.start() + window_.seconds(range.begin), decoder_,
                        model_),
              stops_short(tokens, decoder_, samples.size())};
    }
    const size_t middle =
        range.begin + pause_near(samples.size() / 2, samples.size() / 4, samples, second_);
    Decoded both;
    for (const SampleRange half :
         {SampleRange{range.begin, middle}, SampleRange{middle, range.end}}) {
      if (find_activity(half.of(window_.samples()), window_.sample_rate()).empty()) continue;
      const Decoded heard = decode(half);
      std::ranges::copy(heard.pieces, std::back_inserter(both.pieces));
      both.stops_short = heard.stops_short;
    }
    return both;
  }

  SpeechModel model_;
  const TranscribeOptions& options_;
  AudioWindow& window_;
  size_t second_;
  WhisperDecoder decoder_;
  WhisperFallback fallback_;
  std::vector<SegmentToken> all_;
  size_t reported_ = 0;
};

class WhisperRecognizer final : public Recognizer {
 public:
  WhisperRecognizer(SpeechModel model, const TranscribeOptions& options)
      : model_(model),
        decoder_(model.file, options.language, /*gives_times=*/false),
        fallback_(decoder_, model.spellings, static_cast<int>(model.file.count("sample_rate"))) {}

  std::vector<TimedToken> recognize(std::span<const float> samples, double start) override {
    // The first window with any speech may hold half a word, which says little of the language.
    constexpr size_t kTokensToTellLanguage = 8;
    const std::vector<Token> tokens =
        fallback_.decode(samples, last_count_ >= kTokensToTellLanguage).tokens;
    last_count_ = tokens.size();
    return tokens_of(pieces_of(tokens, samples, start, decoder_, model_));
  }

  bool times_tokens() const override { return false; }
  std::string language() const override { return fallback_.language(); }

 private:
  SpeechModel model_;
  WhisperDecoder decoder_;
  WhisperFallback fallback_;
  size_t last_count_ = 0;
};

}  // namespace

Transcript transcribe_with_whisper(SpeechModel model, const TranscribeOptions& options,
                                   AudioWindow& window) {
  return WindowLoop(model, options, window).transcribe();
}

std::unique_ptr<Recognizer> whisper_recognizer(SpeechModel model,
                                               const TranscribeOptions& options) {
  return std::make_unique<WhisperRecognizer>(model, options);
}

}  // namespace rushlight::tasks
