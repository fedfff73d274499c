#pragma once

#include "cli/commands.h"

namespace rushlight::cli {

struct TranscribeRequest {
  ModelRequest model;
  std::string audio;
  std::optional<std::string> output;
  std::string format;      ///< If empty, the output's extension picks it.
  std::string timestamps;  ///< "segment", "word", "token" or empty.
  std::string language;
  bool live = false;
  // Of raw samples, which only a live transcription takes.
  std::optional<int> sample_rate;
  int channels = 1;
  std::string encoding = "s16le";
};

void transcribe_command(const TranscribeRequest& request);

}  // namespace rushlight::cli
