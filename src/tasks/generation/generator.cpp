#include "rushlight/generator.h"

#include <algorithm>

#include "support/error.h"
#include "support/stopwatch.h"
#include "support/utf8.h"
#include "tasks/generation/beam_search.h"
#include "tasks/generation/chat_format.h"
#include "tasks/generation/drafter.h"
#include "tasks/generation/logits_processors.h"
#include "tasks/generation/reply.h"
#include "tasks/generation/sampler.h"
#include "tasks/generation/token_cache.h"
#include "tasks/task_file.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight {
namespace {

using tasks::StopConditions;

StopConditions stops_in(JsonValue settings) {
  StopConditions stops = {.tokens = tasks::tokens_in(settings["stop_tokens"])};
  if (const std::optional<JsonValue> texts = settings["sampling"].find("stop_strings")) {
    for (const JsonValue text : *texts) stops.texts.emplace_back(text.string());
  }
  return stops;
}

void refuse_chat_options(const GenerateOptions& options) {
  if (!options.tools.empty() || options.tool_choice != "auto")
    fail("tools: expected a chat, found a plain prompt");
  if (!options.template_variables.empty())
    fail("template_variables: expected a chat, found a plain prompt");
}

void refuse_beside_beams(const GenerateOptions& options) {
  if (options.temperature.value_or(0) != 0 || options.top_k || options.top_p || options.min_p ||
      !options.json_schema.empty()) {
    fail(
        "this model searches with beams, and so neither samples nor follows a schema; export it "
        "with --beams 1 for those");
  }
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
    const bool must_sample =
        sampling.temperature == 0 && (options.top_k || options.top_p || options.min_p);
    sampling.temperature = options.temperature.value_or(must_sample ? 1 : sampling.temperature);
    sampling.top_k = options.top_k.value_or(sampling.top_k);
    sampling.top_p = options.top_p.value_or(sampling.top_p);
    sampling.min_p = options.min_p.value_or(sampling.min_p);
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

  void check_length(std::span<const Token> prompt) const {
    if (prompt.empty()) fail("the prompt is empty, and this model has no token to start from");
    if (std::ssize(prompt) < context || (decoder_start && std::ssize(prompt) == context)) return;
    fail(
        "the prompt has {} tokens, and the context of {} must hold those{}; shorten it, or export "
        "with a larger --context if the model allows",
        prompt.size(), context, decoder_start ? "" : " and the reply");
  }

  // The text that a reply continues, and the length at which it is cut off.
  struct Decoding {
    std::span<const Token> start;
    int64_t max_length;
  };

  // `stops` are the model's own.
  Generation run(std::span<const Token> prompt, const GenerateOptions& options,
                 StopConditions stops, bool starts_text);
  void sample(const Decoding& decoding, const tasks::LogitsProcessors& processors,
              tasks::Sampler& sampler, tasks::ReplyFormat* format, bool speculates,
              tasks::Reply& reply);

  tasks::TaskFile file;
  Tokenizer tokenizer;
  int64_t context;
  JsonValue settings;  // The checkpoint's generation settings.
  StopConditions default_stops;
  std::optional<tasks::ChatFormat> chat_format;  // From the first chat on.
  tasks::ReplyFormats formats{*tokenizer.parts_, file.settings().find("tools")};
  // Only a model with an encoder has one. The prompt then goes to the encoder.
  std::optional<JsonValue> decoder_start = file.settings().find("decoder_start");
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
  refuse_chat_options(options);
  return parts_->run(tokenizer().encode(prompt), options, parts_->default_stops, prompt.empty());
}

Generation Generator::generate(std::span<const Token> prompt, const GenerateOptions& options) {
  refuse_chat_options(options);
  return parts_->run(prompt, options, parts_->default_stops, false);
}

Generation Generator::chat(std::span<const Message> messages, const GenerateOptions& options) {
  StopConditions stops = parts_->default_stops;
  std::optional<tasks::ChatFormat>& format = parts_->chat_format;
  if (!format) format.emplace(parts_->file.settings()["chat"], *tokenizer().parts_, stops.tokens);
  if (const std::optional<Token> token = format->end_token()) stops.tokens.push_back(*token);
  if (const std::optional<std::string>& text = format->end_text()) stops.texts.push_back(*text);
  const tasks::Conversation shown = parts_->formats.conversation_for(messages, options);
  const bool goes_on =
      !messages.empty() && messages.back().role == "assistant" && !messages.back().content.empty();
  const bool may_call = !options.tools.empty() && options.tool_choice != "none";
  if (goes_on && (may_call || !options.json_schema.empty()))
    fail("a schema or tools govern the whole reply, so the reply's start cannot be given");
  return parts_->run(format->encode(shown.messages, shown.tools, options.template_variables),
                     options, std::move(stops), !goes_on);
}

Generation Generator::Parts::run(std::span<const Token> prompt, const GenerateOptions& options,
                                 StopConditions stops, bool starts_text) {
  check_length(prompt);
  const Token first = decoder_start ? decoder_start->integer() : 0;
  const std::span<const Token> start = decoder_start ? std::span(&first, 1) : prompt;
  starts_text |= decoder_start.has_value();
  const int64_t max_tokens = max_tokens_after(std::ssize(start), options);
  const Decoding decoding = {start, std::min(std::ssize(start) + max_tokens, context)};
  const tasks::LogitsProcessors processors(settings,
                                           {.prompt_length = std::ssize(start),
                                            .max_length = decoding.max_length,
                                            .stop_tokens = stops.tokens,
                                            .repetition_penalty = options.repetition_penalty,
                                            .no_repeat_ngram_size = options.no_repeat_ngram_size,
                                            .encoder_input = prompt});
  const bool has_beams = decoder_start && file.settings().find("beams");
  if (has_beams) refuse_beside_beams(options);
  tasks::Sampler sampler = sampler_for(options);
  const std::unique_ptr<tasks::ReplyFormat> format =
      formats.start(options, stops.tokens, starts_text, prompt);
  if (format && options.ignores_stop_tokens)
    fail("ignore_stop_tokens: a reply with a schema or tools must be free to end");
  if (options.ignores_stop_tokens) stops.tokens.clear();
  // Within JSON, the model's stop strings are only text.
  if (options.ignores_stop_tokens || !options.json_schema.empty()) stops.texts.clear();
  stops.texts.insert(stops.texts.end(), options.stop.begin(), options.stop.end());
  using enum Generation::Ending;
  const int64_t room = decoding.max_length - std::ssize(start);
  const tasks::LengthLimit limit = {room, room == max_tokens ? kMaxTokens : kContextFull,
                                    settings.find("forced_eos_token_id").has_value()};
  tasks::Reply reply(*tokenizer.parts_, options, stops, limit, format.get(), starts_text);
  if (room <= 0 && format) fail("max_tokens: expected room for a reply that fits, found none");
  if (room <= 0) return {};

  if (decoder_start) {
    const Stopwatch watch;
    cache.forget();
    file.run("encode", {TensorView::dense(prompt.data(), DType::kI64, {1, std::ssize(prompt)})});
    reply.result.prefill_seconds = watch.seconds();
  }
  if (has_beams) {
    const Stopwatch watch;
    for (const Token token :
         tasks::search_beams(file, {first, decoding.max_length, stops.tokens, processors})) {
      if (!reply.has_ended()) reply.add(token);
    }
    reply.result.decode_seconds = watch.seconds();
  } else {
    sample(decoding, processors, sampler, format.get(), options.speculates, reply);
  }
  if (decoder_start) reply.result.prompt_tokens = std::ssize(prompt);
  return std::move(reply.result);
}

void Generator::Parts::sample(const Decoding& decoding, const tasks::LogitsProcessors& processors,
                              tasks::Sampler& sampler, tasks::ReplyFormat* format, bool speculates,
                              tasks::Reply& reply) {
  Generation& result = reply.result;
  cache.rewind_for(decoding.start);
  const std::span<const Token> unread = decoding.start.subspan(cache.tokens().size());
  result.prompt_tokens = std::ssize(unread);
  std::vector<Token> so_far(decoding.start.begin(), decoding.start.end());
  tasks::Drafter drafter;
  const auto read_last_token = [&] {
    result.guessed_tokens += cache.has_read(so_far.back()) ? 1 : 0;
    // The last token of all is never read.
    const auto room = static_cast<size_t>(decoding.max_length - std::ssize(so_far) - 1);
    const size_t most = speculates ? std::min(cache.most_guesses(), room) : 0;
    return cache.read_next(so_far.back(),
                           most > 0 ? drafter.after(so_far, most) : std::span<const Token>());
  };
  std::vector<float> logits;
  while (!reply.has_ended()) {
    const Stopwatch watch;
    const std::span<const float> raw =
        result.tokens.empty() ? cache.read(unread) : read_last_token();
    logits.assign(raw.begin(), raw.end());
    processors.apply(logits, cache.tokens());
    if (format != nullptr) format->mask(logits, decoding.max_length - std::ssize(so_far));
    so_far.push_back(sampler.next(logits));
    (result.tokens.empty() ? result.prefill_seconds : result.decode_seconds) += watch.seconds();
    reply.add(so_far.back());
  }
}

}  // namespace rushlight
