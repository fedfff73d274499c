// Speech to text, with a model that `rushlight-export` wrote. Failures throw Error.
//
//   rushlight::Transcriber transcriber(rushlight::Model::open("model.rush"));
//   std::string text = transcriber.transcribe("talk.wav").text;
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rushlight/model.h"
#include "rushlight/tokenizer.h"

namespace rushlight {

/// Times are in seconds from the start of the audio.
struct TimedText {
  std::string text;
  double start = 0;
  double end = 0;
};

struct TimedToken : TimedText {
  Token id = 0;
};

struct Transcript {
  std::string text;
  /// Such as "en", if the model tells.
  std::string language;
  double duration = 0;
  /// Sentences, or the like.
  std::vector<TimedText> segments;
  /// Whisper gives neither of these.
  std::vector<TimedText> words;
  std::vector<TimedToken> tokens;
};

/// Subtitles, with a cue for each span.
std::string to_srt(std::span<const TimedText> cues);
std::string to_vtt(std::span<const TimedText> cues);

/// The audio cannot be read to its end.
class DamagedAudioError : public Error {
 public:
  DamagedAudioError(const std::string& message, Transcript so_far)
      : Error(message), so_far_(std::make_shared<Transcript>(std::move(so_far))) {}

  /// Of what came before the damage.
  const Transcript& so_far() const { return *so_far_; }

 private:
  std::shared_ptr<const Transcript> so_far_;
};

struct TranscribeOptions {
  /// For Whisper: a code such as "en". If empty, the checkpoint's saved language, or else the
  /// one that the model hears.
  std::string language;
  /// Whisper decodes in another way to give times. Without this, up to 30 seconds are one segment.
  bool timestamps = false;
  /// Told how many seconds are done, out of a total that is 0 if unknown. It may throw, to cancel.
  std::function<void(double done, double total)> progress;
  /// Told of words as they are settled: in order, and never to be taken back. Whisper's times for
  /// them are estimates. It may throw, to cancel.
  std::function<void(std::span<const TimedText> words)> on_words = {};
  /// For a live transcription. Without it, the result has only the language and the duration, and
  /// nothing grows however long it runs.
  bool keeps_transcript = true;
};

/// One call at a time. Memory does not grow with the audio's length, but for the transcript.
class Transcriber {
 public:
  explicit Transcriber(Result<Model> model);
  Transcriber(Transcriber&& other) noexcept;
  Transcriber& operator=(Transcriber&& other) noexcept;
  ~Transcriber();

  /// WAV, FLAC, Ogg or MP3, of any rate, depth and number of channels. With the `ffmpeg` program on
  /// PATH, also M4A, MP4, MOV, 3GP, WebM, Matroska, AAC, AMR and CAF. "-" is standard input.
  Transcript transcribe(const std::filesystem::path& audio, const TranscribeOptions& options = {});
  /// One channel, from -1 to 1.
  Transcript transcribe(std::span<const float> samples, int sample_rate,
                        const TranscribeOptions& options = {});
  /// Interleaved channels, which are mixed as a file's are.
  Transcript transcribe(std::span<const float> samples, int sample_rate, int channels,
                        const TranscribeOptions& options);
  /// The contents of an audio file. They are copied to a temporary file that has no name.
  Transcript transcribe_bytes(std::span<const std::byte> file,
                              const TranscribeOptions& options = {});

  /// Starts to transcribe sound as it arrives. `options.on_words` is told of each word within 3
  /// seconds of sound. An exception, or a call to start or to transcribe anything else, abandons
  /// it.
  void start_live(int sample_rate, int channels, const TranscribeOptions& options);
  /// Any number of whole frames, with their channels interleaved. It runs the model once a second
  /// of sound has gathered. A backlog is quicker to feed at once than in pieces.
  void feed(std::span<const float> samples);
  /// Settles the last words.
  Transcript finish_live();

  /// Whether its transcripts have words and tokens.
  bool times_words() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rushlight
