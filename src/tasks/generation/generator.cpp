#include "rushlight/generator.h"

#include <algorithm>

#include "support/error.h"
#include "support/stopwatch.h"
#include "support/utf8.h"
#include "tasks/generation/chat_format.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/stop_filter.h"
#include "tasks/task_file.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight {

struct Generator::Parts {
  explicit Parts(Result<Model> model)
      : file(std::move(model), "text generation"),
        tokenizer(file.tokenizer_json()),
        context(file.count("context")),
        stop_tokens(tasks::tokens_in(file.settings()["stop_tokens"])) {}

  tasks::Sampler sampler_for(const GenerateOptions& options) const {
    const JsonValue usual = file.settings()["sampling"];
    const double temperature = usual["temperature"].real();
    const bool must_draw = temperature == 0 && (options.top_k || options.top_p);
    return {{options.temperature.value_or(must_draw ? 1 : temperature),
             options.top_k.value_or(usual["top_k"].integer()),
             options.top_p.value_or(usual["top_p"].real()),
             options.repetition_penalty.value_or(usual["repetition_penalty"].real())},
            options.seed ? *options.seed : std::random_device()()};
  }

  // A prompt that goes on from the last one, as a conversation does, finds its start in the cache.
  // Any other is read afresh, so that repeating a call repeats its rounding.
  void keep_start_of(std::span<const Token> prompt) {
    const auto shared = static_cast<size_t>(
        std::ranges::mismatch(cached, prompt.first(prompt.size() - 1)).in1 - cached.begin());
    cached.resize(shared >= last_prompt_size ? shared : 0);
    last_prompt_size = prompt.size();
  }

  // Returns the logits that follow.
  std::span<const float> read(std::span<const Token> tokens) {
    // Enough rows to reuse each weight well, and few enough that the activations stay cached.
    constexpr size_t kChunk = 256;
    std::span<const float> logits;
    while (!tokens.empty()) {
      const auto chunk = tokens.first(std::min(kChunk, tokens.size()));
      logits = file.step(chunk, std::ssize(cached));
      cached.insert(cached.end(), chunk.begin(), chunk.end());
      tokens = tokens.subspan(chunk.size());
    }
    return logits;
  }

  std::optional<Generation::Ending> ending_after(std::span<const Token> tokens,
                                                 const GenerateOptions& options) const {
    using enum Generation::Ending;
    if (!options.ignores_stop_tokens && std::ranges::count(stop_tokens, tokens.back()) > 0)
      return kStopToken;
    if (std::ssize(tokens) == options.max_tokens) return kMaxTokens;
    if (std::ssize(cached) + 1 == context) return kContextFull;
    return std::nullopt;
  }

  tasks::TaskFile file;
  Tokenizer tokenizer;
  int64_t context;
  std::vector<Token> stop_tokens;
  std::vector<Token> cached;  // Those whose keys and values the model holds.
  size_t last_prompt_size = 0;
};

Generator::Generator(Result<Model> model) : parts_(std::make_unique<Parts>(std::move(model))) {}
Generator::Generator(Generator&& other) noexcept = default;
Generator& Generator::operator=(Generator&& other) noexcept = default;
Generator::~Generator() = default;

const Tokenizer& Generator::tokenizer() const { return parts_->tokenizer; }
int64_t Generator::context() const { return parts_->context; }

Generation Generator::generate(std::string_view prompt, const GenerateOptions& options) {
  require_utf8(prompt, "the prompt");
  return run(tokenizer().encode(prompt), options, prompt.empty());
}

Generation Generator::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  return run(prompt, options, false);
}

Generation Generator::chat(std::span<const Message> messages, const GenerateOptions& options) {
  const std::string prompt = tasks::format_chat(parts_->file.settings()["chat"], messages);
  return run(tokenizer().encode(prompt, false), options, true);
}

Generation Generator::run(std::span<const Token> prompt, const GenerateOptions& options,
                          bool starts_text) {
  using enum Generation::Ending;
  if (prompt.empty()) fail("the prompt is empty, and this model has no token to start from");
  if (std::ssize(prompt) >= context()) {
    fail(
        "the prompt has {} tokens, and the context of {} must hold those and the reply; shorten "
        "it, "
        "or export with a larger --context if the model allows",
        prompt.size(), context());
  }
  if (options.max_tokens && *options.max_tokens < 0)
    fail("max_tokens: expected 0 or more, found {}", *options.max_tokens);
  tasks::Sampler sampler = parts_->sampler_for(options);
  tasks::StopFilter filter(options.stop);
  tasks::TextStream stream(tokenizer().parts_->spellings, starts_text);
  if (options.max_tokens == 0) return {};

  parts_->keep_start_of(prompt);
  std::span<const Token> unread = prompt.subspan(parts_->cached.size());
  Generation result = {.prompt_tokens = std::ssize(unread)};
  std::optional<Generation::Ending> ending;
  while (!ending) {
    const Stopwatch watch;
    const std::span<const float> logits = parts_->read(unread);
    const Token token = sampler.next(logits, parts_->cached);
    (result.tokens.empty() ? result.prefill_seconds : result.decode_seconds) += watch.seconds();
    result.tokens.push_back(token);
    unread = std::span(result.tokens).last(1);

    ending = parts_->ending_after(result.tokens, options);
    std::string text = ending == kStopToken ? "" : stream.push(token);
    if (ending) text += stream.finish();
    text = filter.push(text, ending.has_value());
    if (filter.has_stopped()) ending = kStopText;
    result.text += text;
    if (!text.empty() && options.on_text && !options.on_text(text) && !ending) ending = kCancelled;
  }
  result.ending = *ending;
  return result;
}

}  // namespace rushlight
