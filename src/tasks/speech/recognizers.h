// The speech decoders.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rushlight/transcriber.h"
#include "tasks/speech/audio_window.h"
#include "tasks/task_file.h"
#include "tasks/text/text_stream.h"

namespace rushlight::tasks {

/// Serves one recording.
class Recognizer {
 public:
  virtual ~Recognizer() = default;

  /// The tokens in samples that fit the model's window, and that begin `start` seconds in.
  virtual std::vector<TimedToken> recognize(std::span<const float> samples, double start) = 0;
  /// False if the tokens' times are only estimates.
  virtual bool times_tokens() const { return true; }
  /// Empty unless the model tells.
  virtual std::string language() const { return {}; }
};

/// Both must outlive a Recognizer that is made from them.
struct SpeechModel {
  TaskFile& file;
  const Spellings& spellings;
};

/// Greedy token-and-duration decoding, as for Parakeet TDT.
std::unique_ptr<Recognizer> transducer_recognizer(SpeechModel model,
                                                  const TranscribeOptions& options);
/// Greedy decoding for connectionist temporal classification, as for wav2vec2.
std::unique_ptr<Recognizer> ctc_recognizer(SpeechModel model, const TranscribeOptions& options);
/// For the short, overlapping windows of a live transcription.
std::unique_ptr<Recognizer> whisper_recognizer(SpeechModel model, const TranscribeOptions& options);

/// These two advance the window to the end of the audio.
Transcript transcribe_by_time(Recognizer& recognizer, size_t frame_samples,
                              const TranscribeOptions& options, AudioWindow& window);
Transcript transcribe_with_whisper(SpeechModel model, const TranscribeOptions& options,
                                   AudioWindow& window);

/// For a model that has no use for one.
void refuse_language(const TranscribeOptions& options);
/// Runs the methods `features` and `encoder`. The result lasts until the file's next call.
std::span<const float> encode_samples(TaskFile& file, std::span<const float> samples);

}  // namespace rushlight::tasks
