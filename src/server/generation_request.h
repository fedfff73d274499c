// What the two endpoints that generate text are asked for.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rushlight/generator.h"

namespace rushlight::server {

using Prompt = std::variant<std::string, std::vector<Token>, std::vector<Message>>;

struct GenerationRequest {
  std::string model;
  /// Each gives one choice.
  std::vector<Prompt> prompts;
  GenerateOptions options;
  bool streams = false;
  bool streams_usage = false;
  bool allows_parallel_calls = true;
};

/// Both throw for a parameter that is wrong, or that would change the answer and is not supported.
GenerationRequest read_chat_request(std::string_view body);
GenerationRequest read_completion_request(std::string_view body);

}  // namespace rushlight::server
