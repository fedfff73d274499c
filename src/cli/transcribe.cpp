#include "cli/transcribe.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>

#include "cli/open_model.h"
#include "frontend/errors.h"
#include "frontend/report.h"
#include "frontend/terminal.h"
#include "frontend/text.h"
#include "support/atomic_file.h"
#include "support/stopwatch.h"
#include "tasks/speech/pcm_stream.h"

namespace rushlight::cli {
namespace {

std::string format_for(const TranscribeRequest& request) {
  if (!request.format.empty()) return request.format;
  if (!request.output) return "text";
  std::string extension = std::filesystem::path(*request.output).extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  if (extension == ".txt") return "text";
  if (extension == ".json" || extension == ".srt" || extension == ".vtt")
    return extension.substr(1);
  throw UsageError(
      fmt::format("{}: expected a name that ends in .txt, .json, .srt or .vtt, or else --format",
                  *request.output));
}

std::vector<TimedText> cues_of(const Transcript& transcript, std::string_view level) {
  if (level != "word" && level != "token") return transcript.segments;
  if (level == "word") return transcript.words;
  return {transcript.tokens.begin(), transcript.tokens.end()};
}

std::string timed_line(const TimedText& span) {
  return fmt::format("{:.2f}\t{:.2f}\t{}\n", span.start, span.end, printable(span.text));
}

std::string formatted(const Transcript& transcript, std::string_view format,
                      std::string_view level) {
  if (format == "json") return to_json(transcript).text() + "\n";
  if (format == "srt") return to_srt(cues_of(transcript, level));
  if (format == "vtt") return to_vtt(cues_of(transcript, level));
  if (level.empty()) return transcript.text + "\n";
  std::string lines;
  for (const TimedText& cue : cues_of(transcript, level)) lines += timed_line(cue);
  return lines;
}

void show_progress(double done, double total) {
  const auto seconds = static_cast<int64_t>(done);
  const auto whole = static_cast<int64_t>(total);
  const std::string bar = whole >= std::max<int64_t>(seconds, 1)
                              ? progress_bar("Transcribing", seconds, whole)
                              : fmt::format("Transcribing {}", seconds);
  show_status(done == total ? "" : bar + " s");
}

// In whole lines, so that a program at the other end of a pipe can read them as they come.
void print_words(std::span<const TimedText> words, bool as_json, bool with_times) {
  std::string lines;
  for (const TimedText& word : words) {
    if (as_json) {
      lines += Json::object({{"text", word.text},
                             {"start", Json::fixed(word.start)},
                             {"end", Json::fixed(word.end)}})
                   .text() +
               "\n";
    } else {
      lines += with_times ? timed_line(word) : word.text + (&word == &words.back() ? "\n" : " ");
    }
  }
  if (!print_text(lines) || std::fflush(stdout) != 0) fail("cannot write to standard output");
}

std::optional<tasks::PcmFormat> raw_format(const TranscribeRequest& request) {
  if (!request.sample_rate) return std::nullopt;
  const bool is_float = request.encoding == "f32le";
  return tasks::PcmFormat{*request.sample_rate, request.channels, is_float ? 4 : 2, is_float};
}

Transcript transcribe_live(Transcriber& transcriber, const TranscribeRequest& request,
                           std::string_view format) {
  const bool as_json = !request.output && format == "json";
  const bool with_times = !request.output && !request.timestamps.empty();
  const TranscribeOptions options = {
      .language = request.language,
      .on_words =
          [=](std::span<const TimedText> words) { print_words(words, as_json, with_times); },
      .keeps_transcript = request.output.has_value()};
  std::ios::sync_with_stdio(false);  // Only then does std::cin know how much has arrived.
  std::ifstream file;
  std::string damage;
  Transcript transcript = with_context(request.audio, [&] {
    if (request.audio != "-") {
      file.open(request.audio, std::ios::binary);
      if (!file) fail("cannot read it: {}", std::strerror(errno));
    }
    tasks::PcmStream stream(file.is_open() ? file : std::cin, raw_format(request));
    transcriber.start_live(stream.format().sample_rate, stream.format().channels, options);
    for (auto samples = stream.read(); !samples.empty(); samples = stream.read())
      transcriber.feed(samples);
    damage = stream.damage();
    return transcriber.finish_live();
  });
  if (damage.empty()) return transcript;
  const std::string message = fmt::format("{}: the audio is cut off after {:.2f} s: {}",
                                          request.audio, transcript.duration, damage);
  throw DamagedAudioError(message, std::move(transcript));
}

}  // namespace

void transcribe_command(const TranscribeRequest& request) {
  const std::string format = format_for(request);
  const bool prints_only_words = request.live && !request.output;
  if (prints_only_words && (format == "srt" || format == "vtt" ||
                            (!request.timestamps.empty() && request.timestamps != "word"))) {
    throw UsageError("--live prints only words; for subtitles, segments or tokens, add --output");
  }
  auto transcriber = open_task<Transcriber>(request.model);
  if (!transcriber.times_words() && !prints_only_words && !request.timestamps.empty() &&
      request.timestamps != "segment") {
    fail("--timestamps: this model gives times only for segments; Parakeet gives them for each {}",
         request.timestamps);
  }
  // Opened first, so that an hour's work is not lost to a wrong path.
  std::optional<AtomicFile> file;
  if (request.output) file.emplace(*request.output);
  const auto deliver = [&](const Transcript& transcript) {
    const std::string text = formatted(transcript, format, request.timestamps);
    if (!file) {
      print_text(text);
      std::fflush(stdout);
      return;
    }
    file->write(std::as_bytes(std::span(text)));
    file->commit();
  };

  const Stopwatch watch;
  try {
    if (request.live) {
      const Transcript transcript = transcribe_live(transcriber, request, format);
      if (file) deliver(transcript);
      return;
    }
    const bool has_times = format != "text" || !request.timestamps.empty();
    const Transcript transcript =
        transcriber.transcribe(request.audio, {request.language, has_times, show_progress});
    deliver(transcript);
    fmt::print(stderr, "{:.2f} s of audio in {}{}\n", transcript.duration,
               format_seconds(watch.seconds()),
               transcript.text.empty() ? "; no speech was found" : "");
  } catch (const DamagedAudioError& error) {
    if (!error.so_far().text.empty()) deliver(error.so_far());
    throw;
  }
}

}  // namespace rushlight::cli
