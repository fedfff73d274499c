// The speech decoders. Each advances the window to the end of the audio.
#pragma once

#include "rushlight/transcriber.h"
#include "tasks/speech/audio_window.h"
#include "tasks/task_file.h"
#include "tasks/text/text_stream.h"

namespace rushlight::tasks {

struct Recognition {
  TaskFile& file;
  const Spellings& spellings;
  const TranscribeOptions& options;
  AudioWindow& window;
};

/// Greedy token-and-duration decoding, as for Parakeet.
Transcript recognize_with_transducer(const Recognition& job);
Transcript recognize_with_whisper(const Recognition& job);

}  // namespace rushlight::tasks
