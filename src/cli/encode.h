#pragma once

#include "cli/commands.h"

namespace rushlight::cli {

struct ClassifyRequest {
  ModelRequest model;
  std::vector<std::string> inputs;   ///< Texts, or the paths of images.
  std::optional<std::string> query;  ///< The first text of a pair with each input.
  std::optional<int> top;
  bool json = false;
};

void embed_command(const ModelRequest& request);
void classify_command(const ClassifyRequest& request);

}  // namespace rushlight::cli
