#include "tasks/speech/whisper_decoder.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/error.h"
#include "support/lists.h"
#include "tasks/generation/logits_processors.h"
#include "tasks/generation/sampler.h"
#include "tasks/speech/repetition.h"

namespace rushlight::tasks {
namespace {

double log_sum_exp(std::span<const float> logits) {
  const float peak = logits.empty() ? -INFINITY : std::ranges::max(logits);
  if (peak == -INFINITY) return peak;
  constexpr float kNegligible = -30;
  double total = 0;
  for (const float logit : logits) {
    if (logit - peak > kNegligible) total += std::exp(logit - peak);
  }
  return peak + std::log(total);
}

float logit_of(std::span<const float> logits, JsonValue token) {
  if (token.integer() < 0 || token.integer() >= std::ssize(logits))
    token.reject("there is no such token");
  return logits[token.integer()];
}

}  // namespace

WhisperDecoder::WhisperDecoder(TaskFile& file, std::string language, bool gives_times)
    : file_(file),
      settings_(file.settings()),
      generation_(settings_.find("generation").value_or(settings_)),
      language_(std::move(language)),
      gives_times_(gives_times),
      end_(file.count("end")),
      timestamp_begin_(file.count("no_times") + 1),
      suppressed_(tokens_in(settings_["never"])),
      suppressed_at_start_(tokens_in(settings_["never_first"])) {
  if (const auto saved = generation_.find("return_timestamps"); saved && saved->boolean())
    gives_times_ = true;
  if (const auto saved = generation_.find("language"); saved && language_.empty())
    language_ = saved->string();
  const JsonValue languages = settings_["languages"];
  if (language_.empty() || languages.find(language_) ||
      (languages.size() == 0 && language_ == "en"))
    return;
  const std::string known = comma_list(languages, &JsonValue::key);
  fail("language: expected one of {}; found '{}'", known.empty() ? "en" : known, language_);
}

std::optional<size_t> WhisperDecoder::time_of(Token token) const {
  if (token < timestamp_begin_) return std::nullopt;
  return (token - timestamp_begin_) * file_.count("frame_samples");
}

double WhisperDecoder::encode(std::span<const float> samples) {
  std::vector<float> floats(samples.begin(), samples.end());
  floats.resize(file_.count("window_samples"));
  file_.run("features", {TensorView::dense(floats.data(), DType::kF32, {std::ssize(floats)})});
  floats.assign(file_.floats(0).begin(), file_.floats(0).end());
  const int64_t bins = file_.count("mel_bins");
  file_.run("encoder",
            {TensorView::dense(floats.data(), DType::kF32, {1, bins, std::ssize(floats) / bins})});
  const Token start = file_.count("start");
  const std::span<const float> logits = file_.step({&start, 1}, 0);
  window_language_ = language_.empty() ? likeliest_language(logits) : language_;
  return std::exp(logit_of(logits, settings_["no_speech"]) - log_sum_exp(logits));
}

std::string WhisperDecoder::likeliest_language(std::span<const float> logits) const {
  std::string_view best = "en";
  float peak = -INFINITY;
  for (const JsonValue language : settings_["languages"]) {
    if (logit_of(logits, language) <= peak) continue;
    peak = logit_of(logits, language);
    best = language.key();
  }
  return std::string(best);
}

void WhisperDecoder::suppress(Token begin, Token end) {
  for (Token token = std::max<Token>(begin, 0); token < std::min(end, std::ssize(logits_)); ++token)
    logits_[token] = -INFINITY;
}

void WhisperDecoder::apply_rules(std::span<const Token> tokens) {
  const auto suppress_each = [&](std::span<const Token> list) {
    for (const Token token : list) suppress(token, std::min<Token>(token, INT32_MAX) + 1);
  };
  suppress_each(suppressed_);
  if (tokens.empty()) suppress_each(suppressed_at_start_);
  if (gives_times_) apply_timestamp_rules(tokens);
}

// Each segment is a timestamp, some text and a timestamp, and time never runs backwards.
void WhisperDecoder::apply_timestamp_rules(std::span<const Token> tokens) {
  const Token all = std::ssize(logits_);
  const auto is_time = [&](Token token) { return token >= timestamp_begin_; };
  suppress(timestamp_begin_ - 1, timestamp_begin_);
  if (tokens.empty()) {
    suppress(0, timestamp_begin_);
    suppress(timestamp_begin_ + file_.count("first_times"), all);
    return;
  }
  const bool has_opened =
      is_time(tokens.back()) && (tokens.size() == 1 || is_time(tokens.end()[-2]));
  const bool has_closed = is_time(tokens.back()) && !has_opened;
  if (has_opened) suppress(timestamp_begin_, all);
  if (has_closed) suppress(0, end_);
  suppress(timestamp_begin_,
           *std::find_if(tokens.rbegin(), tokens.rend() - 1, is_time) + (has_closed ? 0 : 1));

  // The chance that it is time for a timestamp is spread over many of them.
  const auto texts = std::span(logits_).first(std::min(timestamp_begin_, all));
  if (log_sum_exp(std::span(logits_).subspan(texts.size())) > std::ranges::max(texts))
    suppress(0, timestamp_begin_);
}

std::vector<Token> WhisperDecoder::prompt() const {
  std::vector<Token> tokens = {file_.count("start")};
  if (settings_["languages"].size() > 0) {
    tokens.push_back(settings_["languages"][window_language_].integer());
    tokens.push_back(file_.count(settings_.find("translate") ? "translate" : "transcribe"));
  }
  if (!gives_times_) tokens.push_back(timestamp_begin_ - 1);
  return tokens;
}

// For Whisper, transformers does not count the prompt in max_length either.
int64_t WhisperDecoder::max_length(int64_t prompt_length) const {
  const int64_t room = file_.count("context") - prompt_length;
  std::optional<JsonValue> saved = generation_.find("max_new_tokens");
  if (!saved) saved = generation_.find("max_length");
  return prompt_length + (saved ? std::min(std::max<int64_t>(saved->integer(), 0), room) : room);
}

Hypothesis WhisperDecoder::decode(double temperature, size_t longest_loop) {
  std::vector<Token> history = prompt();
  const int64_t prompt_length = std::ssize(history);
  const int64_t limit = max_length(prompt_length);
  const std::optional<JsonValue> saved_ends = generation_.find("eos_token_id");
  const std::vector<Token> ends = saved_ends ? tokens_in(*saved_ends) : std::vector{end_};
  const LogitsProcessors processors(
      generation_, {.prompt_length = prompt_length, .max_length = limit, .stop_tokens = ends});
  Sampling sampling = sampling_in(generation_);
  sampling.temperature = temperature;
  Sampler sampler(sampling, std::bit_cast<uint64_t>(temperature));

  double log_probability = 0;
  bool loops = false;
  for (int64_t seen = 0; std::ssize(history) < limit && !loops;) {
    const std::span<const float> logits = file_.step(std::span(history).subspan(seen), seen);
    seen = std::ssize(history);
    logits_.assign(logits.begin(), logits.end());
    processors.apply(logits_, history);
    apply_rules(std::span(history).subspan(prompt_length));
    const Token token = sampler.next(logits_);
    log_probability += logits_[token] - log_sum_exp(logits_);
    if (std::ranges::find(ends, token) != ends.end()) break;
    history.push_back(token);
    loops = loop_length(history, timestamp_begin_) > longest_loop;
  }
  return {.tokens = {history.begin() + prompt_length, history.end()},
          .mean_log_probability =
              log_probability / static_cast<double>(std::ssize(history) - prompt_length + 1),
          .fills_context = std::ssize(history) == file_.count("context"),
          .loops = loops};
}

}  // namespace rushlight::tasks
