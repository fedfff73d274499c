// The likeliest continuation among several that are kept side by side, as transformers finds it.
#pragma once

#include <span>
#include <vector>

#include "tasks/generation/logits_processors.h"
#include "tasks/task_file.h"

namespace rushlight::tasks {

struct BeamSearch {
  /// The decoder's first token.
  Token start;
  /// With that token.
  int64_t max_length;
  std::span<const Token> stop_tokens;
  const LogitsProcessors& processors;
};

/// The tokens after the start, with the stop token if there is one. The file's settings have
/// `beams`.
std::vector<Token> search_beams(TaskFile& file, const BeamSearch& search);

}  // namespace rushlight::tasks
