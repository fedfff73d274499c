// What a checkpoint's generation settings do to the logits before a token is picked.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "rushlight/tokenizer.h"
#include "support/json_value.h"

namespace rushlight::tasks {

/// The logits processors of transformers that do not belong to sampling, in its order.
class LogitsProcessors {
 public:
  /// What the settings leave to each call. Lengths count the prompt.
  struct Call {
    int64_t prompt_length = 0;
    /// The length at which the text is cut off.
    int64_t max_length = 0;
    /// All that would end the text. None of them comes before the least length.
    std::vector<Token> stop_tokens;
    /// In place of the settings' own.
    std::optional<double> repetition_penalty;
  };

  /// `settings` has the names and forms of a generation_config.json. Members that are for others
  /// are skipped. Throws if a setting is out of range.
  LogitsProcessors(JsonValue settings, const Call& call);

  /// `history` is the prompt and the tokens that have followed it.
  void apply(std::span<float> logits, std::span<const Token> history) const;

 private:
  std::vector<std::function<void(std::span<float> logits, std::span<const Token> history)>> stages_;
};

}  // namespace rushlight::tasks
