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
  /// The parameters that vary from call to call. Lengths include the prompt.
  struct Call {
    int64_t prompt_length = 0;
    /// The length at which the text is cut off.
    int64_t max_length = 0;
    /// The tokens that end the text. They are suppressed until the minimum length is reached.
    std::vector<Token> stop_tokens;
    /// These override those in the settings.
    std::optional<double> repetition_penalty;
    std::optional<int64_t> no_repeat_ngram_size;
    /// For a model without an encoder, the prompt. It must outlive the processors.
    std::span<const Token> encoder_input;
  };

  /// `settings` has the names and forms of a generation_config.json. Other members are ignored.
  /// Throws if a setting is out of range.
  LogitsProcessors(JsonValue settings, const Call& call);

  /// `history` is the prompt and the tokens that have followed it.
  void apply(std::span<float> logits, std::span<const Token> history) const;

 private:
  std::vector<std::function<void(std::span<float> logits, std::span<const Token> history)>> stages_;
};

}  // namespace rushlight::tasks
