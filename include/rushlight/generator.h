// Text from a language model that `rushlight-export` wrote. Failures throw Error.
//
//   rushlight::Generator generator(rushlight::Model::open("model.rush"));
//   std::string text = generator.generate("Once upon a time", {.max_tokens = 50}).text;
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/model.h"
#include "rushlight/tokenizer.h"

namespace rushlight {

/// What is left unset is as the model's authors set it.
struct GenerateOptions {
  /// By default the model's `max_new_tokens` or `max_length`. The context always limits it.
  std::optional<int64_t> max_tokens;
  /// 0 always takes the likeliest token. If that is the model's, `top_k`, `top_p` or `min_p` makes
  /// it 1.
  std::optional<double> temperature;
  /// Only this many of the likeliest tokens may be drawn. 0 for all.
  std::optional<int64_t> top_k;
  /// Of those, only the fewest whose probabilities add up to this.
  std::optional<double> top_p;
  /// Above 1, tokens that have occurred are less likely to recur.
  std::optional<double> repetition_penalty;
  /// The same seed gives the same text. By default, each call has another.
  std::optional<uint64_t> seed;
  /// The text ends before the first of these, which may spell special tokens.
  std::vector<std::string> stop;
  /// Whether to go on past the model's own stop tokens and stop strings, and the end of a turn.
  bool ignores_stop_tokens = false;
  /// Gets the text as it comes, in whole characters. Returning false ends it.
  std::function<bool(std::string_view text)> on_text;
  /// Whether to guess tokens from the text so far, and check several in one step. It changes only
  /// the speed.
  bool speculates = true;
  /// Only tokens that are at least this share as likely as the likeliest may be drawn.
  std::optional<double> min_p;
  /// No run of this many tokens occurs twice. 0 for no such rule.
  std::optional<int64_t> no_repeat_ngram_size;
  /// Unless it is empty, the text is JSON that fits this JSON Schema.
  std::string json_schema;

  // The rest are for `chat` alone.

  /// What the model may call: a JSON array of `{"type": "function", "function": {"name": ...,
  /// "description": ..., "parameters": SCHEMA}}`.
  std::string tools;
  /// "auto", "none", "required", or the name of the tool that must be called.
  std::string tool_choice = "auto";
  /// A JSON object of further variables for the chat template, such as `enable_thinking`.
  std::string template_variables;
};

struct ToolCall {
  /// What the tool's answer names as its `tool_call_id`.
  std::string id;
  std::string name;
  /// A JSON object that fits the tool's parameters.
  std::string arguments;
};

struct Generation {
  enum class Ending : uint8_t { kStopToken, kStopText, kMaxTokens, kContextFull, kCancelled };

  /// Without the prompt.
  std::string text;
  /// With the stop token, if there was one.
  std::vector<Token> tokens;
  Ending ending = Ending::kMaxTokens;
  /// Those that had to be read: the earlier turns of a conversation are still cached.
  int64_t prompt_tokens = 0;
  /// Until the first token was known, and from then until the last.
  double prefill_seconds = 0;
  double decode_seconds = 0;
  /// How many of `tokens` had been guessed, and so needed no call of their own.
  int64_t guessed_tokens = 0;
  /// They are no part of `text`.
  std::vector<ToolCall> tool_calls;
};

struct Message {
  std::string role;  ///< Such as "system", "user", "assistant" or "tool".
  std::string content;
  /// Those that the assistant made.
  std::vector<ToolCall> tool_calls = {};
  /// The call that a tool's message answers.
  std::string tool_call_id = {};
};

/// One call at a time.
class Generator {
 public:
  explicit Generator(Result<Model> model);
  Generator(Generator&& other) noexcept;
  Generator& operator=(Generator&& other) noexcept;
  ~Generator();

  /// Continues `prompt`, or answers it if the model has an encoder. Special tokens that are spelled
  /// out in it count as such.
  Generation generate(std::string_view prompt, const GenerateOptions& options = {});
  Generation generate(std::span<const Token> prompt, const GenerateOptions& options = {});
  /// The assistant's next message. If the last one is the assistant's, it is the start of the
  /// reply, and the result goes on from there. A message's content stays text, whatever it spells.
  Generation chat(std::span<const Message> messages, const GenerateOptions& options = {});
  /// Forgets the earlier calls, so that the next one reads its whole prompt. Its result and its
  /// time then owe nothing to them.
  void reset();

  const Tokenizer& tokenizer() const;
  /// How many tokens a prompt and its continuation may have together.
  int64_t context() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rushlight
