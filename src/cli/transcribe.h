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
};

void transcribe_command(const TranscribeRequest& request);

}  // namespace rushlight::cli
