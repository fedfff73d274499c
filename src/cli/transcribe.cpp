#include "cli/transcribe.h"

#include <algorithm>
#include <cctype>
#include <cstdio>

#include "cli/open_model.h"
#include "frontend/errors.h"
#include "frontend/report.h"
#include "frontend/terminal.h"
#include "frontend/text.h"
#include "support/atomic_file.h"
#include "support/stopwatch.h"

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

std::string formatted(const Transcript& transcript, std::string_view format,
                      std::string_view level) {
  if (format == "json") return to_json(transcript).text() + "\n";
  if (format == "srt") return to_srt(cues_of(transcript, level));
  if (format == "vtt") return to_vtt(cues_of(transcript, level));
  if (level.empty()) return transcript.text + "\n";
  std::string lines;
  for (const auto& [text, start, end] : cues_of(transcript, level))
    lines += fmt::format("{:.2f}\t{:.2f}\t{}\n", start, end, printable(text));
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

}  // namespace

void transcribe_command(const TranscribeRequest& request) {
  const std::string format = format_for(request);
  auto transcriber = open_task<Transcriber>(request.model);
  if (!transcriber.times_words() && !request.timestamps.empty() &&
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
