#include "rushlight/generator.h"

#include <algorithm>

#include "support/error.h"
#include "support/stopwatch.h"
#include "support/utf8.h"
#include "tasks/generation/chat_format.h"
#include "tasks/generation/drafter.h"
#include "tasks/generation/logits_processors.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/stop_filter.h"
#include "tasks/generation/token_cache.h"
#include "tasks/task_file.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight {
// What ends a text, beside its length.
struct StopConditions {
  std::vector<Token> tokens;
  std::vector<std::string> texts;
};

namespace {

StopConditions stops_in(JsonValue settings) {
  StopConditions stops = {.tokens = tasks::tokens_in(settings["stop_tokens"])};
  if (const std::optional<JsonValue> texts = settings["sampling"].find("stop_strings")) {
    for (const JsonValue text : *texts) stops.texts.emplace_back(text.string());
  }
  return stops;
}

}  // namespace

struct Generator::Parts {
  explicit Parts(Result<Model> model)
      : file(std::move(model), "text generation"),
        tokenizer(file.tokenizer_json()),
        context(file.count("context")),
        settings(file.settings()["sampling"]),
        default_stops(stops_in(file.settings())) {}

  tasks::Sampler sampler_for(const GenerateOptions& options) const {
    tasks::Sampling sampling = tasks::sampling_in(settings);
    const bool must_sample = sampling.temperature == 0 && (options.top_k || options.top_p);
    sampling.temperature = options.temperature.value_or(must_sample ? 1 : sampling.temperature);
    sampling.top_k = options.top_k.value_or(sampling.top_k);
    sampling.top_p = options.top_p.value_or(sampling.top_p);
    return {sampling, options.seed ? *options.seed : std::random_device()()};
  }

  // The caller's limit comes before the checkpoint's, as in transformers.
  int64_t max_tokens_after(int64_t prompt_length, const GenerateOptions& options) const {
    if (options.max_tokens) {
      if (*options.max_tokens < 0)
        fail("max_tokens: expected 0 or more, found {}", *options.max_tokens);
      return std::min(*options.max_tokens, context);
    }
    if (const std::optional<JsonValue> count = settings.find("max_new_tokens"))
      return std::clamp<int64_t>(count->integer(), 0, context);
    const std::optional<JsonValue> length = settings.find("max_length");
    if (length && length->integer() <= prompt_length) {
      fail(
          "the prompt has {} tokens, and the model's max_length of {} must hold those and the "
          "reply; set max_tokens to go beyond it",
          prompt_length, length->integer());
    }
    return length ? std::min(length->integer() - prompt_length, context) : context;
  }

  std::optional<Generation::Ending> ending_after(std::span<const Token> tokens, int64_t max_tokens,
                                                 const StopConditions& stops) const {
    using enum Generation::Ending;
    if (std::ranges::count(stops.tokens, tokens.back()) > 0) return kStopToken;
    if (std::ssize(tokens) == max_tokens) return kMaxTokens;
    if (std::ssize(cache.tokens()) + 1 == context) return kContextFull;
    return std::nullopt;
  }

  // The spelling of a token that the text does not show. Empty for any other.
  std::string_view hidden_spelling(Token token, bool is_stop_token) const {
    const auto found = tokenizer.parts_->added.find(token);
    if (found == tokenizer.parts_->added.end()) return {};
    return found->second.is_special || is_stop_token ? found->second.spelling : std::string_view();
  }

  // `stops` are the model's own.
  Generation run(std::span<const Token> prompt, const GenerateOptions& options,
                 StopConditions stops, bool starts_text);

  tasks::TaskFile file;
  Tokenizer tokenizer;
  int64_t context;
  JsonValue settings;  // The checkpoint's generation settings.
  StopConditions default_stops;
  std::optional<tasks::ChatFormat> chat_format;  // From the first chat on.
  tasks::TokenCache cache{file};
};

Generator::Generator(Result<Model> model) : parts_(std::make_unique<Parts>(std::move(model))) {}
Generator::Generator(Generator&& other) noexcept = default;
Generator& Generator::operator=(Generator&& other) noexcept = default;
Generator::~Generator() = default;

void Generator::reset() { parts_->cache.forget(); }

const Tokenizer& Generator::tokenizer() const { return parts_->tokenizer; }
int64_t Generator::context() const { return parts_->context; }

Generation Generator::generate(std::string_view prompt, const GenerateOptions& options) {
  require_utf8(prompt, "the prompt");
  return parts_->run(tokenizer().encode(prompt), options, parts_->default_stops, prompt.empty());
}

Generation Generator::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  return parts_->run(prompt, options, parts_->default_stops, false);
}

Generation Generator::chat(std::span<const Message> messages, const GenerateOptions& options) {
  StopConditions stops = parts_->default_stops;
  std::optional<tasks::ChatFormat>& format = parts_->chat_format;
  if (!format) format.emplace(parts_->file.settings()["chat"], *tokenizer().parts_, stops.tokens);
  if (const std::optional<Token> token = format->end_token()) stops.tokens.push_back(*token);
  if (const std::optional<std::string>& text = format->end_text()) stops.texts.push_back(*text);
  return parts_->run(format->encode(messages, options.tools, options.template_variables), options,
                     std::move(stops), true);
}

Generation Generator::Parts::run(std::span<const Token> prompt, const GenerateOptions& options,
                                 StopConditions stops, bool starts_text) {
  using enum Generation::Ending;
  if (prompt.empty()) fail("the prompt is empty, and this model has no token to start from");
  if (std::ssize(prompt) >= context) {
    fail(
        "the prompt has {} tokens, and the context of {} must hold those and the reply; shorten "
        "it, or export with a larger --context if the model allows",
        prompt.size(), context);
  }
  const int64_t max_tokens = max_tokens_after(std::ssize(prompt), options);
  const int64_t max_length = std::min(std::ssize(prompt) + max_tokens, context);
  const tasks::LogitsProcessors processors(settings,
                                           {.prompt_length = std::ssize(prompt),
                                            .max_length = max_length,
                                            .stop_tokens = stops.tokens,
                                            .repetition_penalty = options.repetition_penalty});
  tasks::Sampler sampler = sampler_for(options);
  if (options.ignores_stop_tokens) stops = {};
  stops.texts.insert(stops.texts.end(), options.stop.begin(), options.stop.end());
  tasks::StopFilter filter(stops.texts);
  tasks::TextStream stream(tokenizer.parts_->spellings, starts_text);
  if (max_tokens == 0) return {};

  cache.rewind_for(prompt);
  const std::span<const Token> unread = prompt.subspan(cache.tokens().size());
  Generation result = {.prompt_tokens = std::ssize(unread)};
  std::vector<Token> so_far(prompt.begin(), prompt.end());
  tasks::Drafter drafter;
  const auto read_last_token = [&] {
    result.guessed_tokens += cache.has_read(so_far.back()) ? 1 : 0;
    // The last token of all is never read.
    const auto room = static_cast<size_t>(max_length - std::ssize(so_far) - 1);
    const size_t most = options.speculates ? std::min(cache.most_guesses(), room) : 0;
    return cache.read_next(so_far.back(),
                           most > 0 ? drafter.after(so_far, most) : std::span<const Token>());
  };
  std::optional<Generation::Ending> ending;
  std::vector<float> logits;
  while (!ending) {
    const Stopwatch watch;
    const std::span<const float> raw =
        result.tokens.empty() ? cache.read(unread) : read_last_token();
    logits.assign(raw.begin(), raw.end());
    processors.apply(logits, cache.tokens());
    const Token token = sampler.next(logits);
    (result.tokens.empty() ? result.prefill_seconds : result.decode_seconds) += watch.seconds();
    result.tokens.push_back(token);
    so_far.push_back(token);

    ending = ending_after(result.tokens, max_tokens, stops);
    std::string text = ending == kStopToken ? "" : stream.push(token);
    if (ending) text += stream.finish();
    filter.add_hidden(hidden_spelling(token, ending == kStopToken));
    text = filter.push(text, ending.has_value());
    if (filter.has_stopped() && ending != kStopToken) ending = kStopText;
    result.text += text;
    if (!text.empty() && options.on_text && !options.on_text(text) && !ending) ending = kCancelled;
  }
  result.ending = *ending;
  return result;
}

}  // namespace rushlight
