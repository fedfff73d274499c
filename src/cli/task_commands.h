// The subcommands for files that `rushlight-export` wrote.
#pragma once

#include "cli/commands.h"
#include "rushlight/generator.h"

namespace rushlight::cli {

struct GenerateRequest {
  ModelRequest model;
  std::optional<std::string> prompt;  ///< If unset, it comes from standard input.
  std::optional<std::string> system;
  bool chat = false;
  GenerateOptions options;
  bool json = false;
};

struct TranscribeRequest {
  ModelRequest model;
  std::string audio;
  std::optional<std::string> output;
  std::string format;      ///< If empty, the output's extension picks it.
  std::string timestamps;  ///< "segment", "word", "token" or empty.
  std::string language;
};

void generate_command(const GenerateRequest& request);
void transcribe_command(const TranscribeRequest& request);

}  // namespace rushlight::cli
