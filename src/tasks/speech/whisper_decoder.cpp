#include "tasks/speech/whisper_decoder.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/lists.h"
#include "tasks/generation/sampler.h"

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
      language_(std::move(language)),
      gives_times_(gives_times),
      end_(file.count("end")),
      first_time_(file.count("no_times") + 1),
      never_(tokens_in(settings_["never"])),
      never_first_(tokens_in(settings_["never_first"])) {
  const JsonValue languages = settings_["languages"];
  if (language_.empty() || languages.find(language_) ||
      (languages.size() == 0 && language_ == "en"))
    return;
  const std::string known = comma_list(languages, &JsonValue::key);
  fail("language: expected one of {}; found '{}'", known.empty() ? "en" : known, language_);
}

std::optional<size_t> WhisperDecoder::time_of(Token token) const {
  if (token < first_time_) return std::nullopt;
  return (token - first_time_) * file_.count("frame_samples");
}

void WhisperDecoder::listen(std::span<const float> samples) {
  std::vector<float> floats(samples.begin(), samples.end());
  floats.resize(file_.count("window_samples"));
  file_.run("features", {TensorView::dense(floats.data(), DType::kF32, {std::ssize(floats)})});
  floats.assign(file_.floats(0).begin(), file_.floats(0).end());
  const int64_t bins = file_.count("mel_bins");
  file_.run("encoder",
            {TensorView::dense(floats.data(), DType::kF32, {1, bins, std::ssize(floats) / bins})});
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

void WhisperDecoder::forbid(Token begin, Token end) {
  for (Token token = std::max<Token>(begin, 0); token < std::min(end, std::ssize(logits_)); ++token)
    logits_[token] = -INFINITY;
}

void WhisperDecoder::apply_rules(std::span<const Token> tokens) {
  const auto forbid_each = [&](std::span<const Token> list) {
    for (const Token token : list) forbid(token, std::min<Token>(token, INT32_MAX) + 1);
  };
  forbid_each(never_);
  if (tokens.empty()) forbid_each(never_first_);
  if (gives_times_) apply_rules_of_time(tokens);
}

// Each segment is a timestamp, some text and a timestamp, and time never runs backwards.
void WhisperDecoder::apply_rules_of_time(std::span<const Token> tokens) {
  const Token all = std::ssize(logits_);
  const auto is_time = [&](Token token) { return token >= first_time_; };
  forbid(first_time_ - 1, first_time_);
  if (tokens.empty()) {
    forbid(0, first_time_);
    forbid(first_time_ + file_.count("first_times"), all);
    return;
  }
  const bool has_opened =
      is_time(tokens.back()) && (tokens.size() == 1 || is_time(tokens.end()[-2]));
  const bool has_closed = is_time(tokens.back()) && !has_opened;
  if (has_opened) forbid(first_time_, all);
  if (has_closed) forbid(0, end_);
  forbid(first_time_,
         *std::find_if(tokens.rbegin(), tokens.rend() - 1, is_time) + (has_closed ? 0 : 1));

  // The chance that it is time for a timestamp is spread over many of them.
  const auto texts = std::span(logits_).first(std::min(first_time_, all));
  if (log_sum_exp(std::span(logits_).subspan(texts.size())) > std::ranges::max(texts))
    forbid(0, first_time_);
}

std::vector<Token> WhisperDecoder::decode(std::span<const float> samples) {
  listen(samples);
  const Token start = file_.count("start");
  std::span<const float> logits = file_.step({&start, 1}, 0);
  const double no_speech = std::exp(logit_of(logits, settings_["no_speech"]) - log_sum_exp(logits));
  const std::string language = language_.empty() ? likeliest_language(logits) : language_;

  std::vector<Token> prompt;
  if (settings_["languages"].size() > 0)
    prompt = {settings_["languages"][language].integer(), file_.count("transcribe")};
  if (!gives_times_) prompt.push_back(first_time_ - 1);
  if (!prompt.empty()) logits = file_.step(prompt, 1);

  std::vector<Token> tokens;
  double log_likelihood = 0;
  for (int64_t position = 1 + std::ssize(prompt); position < file_.count("context"); ++position) {
    if (!tokens.empty()) logits = file_.step({&tokens.back(), 1}, position - 1);
    logits_.assign(logits.begin(), logits.end());
    apply_rules(tokens);
    const Token token = likeliest(logits_);
    log_likelihood += logits_[token] - log_sum_exp(logits_);
    if (token == end_) break;
    tokens.push_back(token);
  }
  // The thresholds are those of the Whisper paper, section 4.5.
  if (no_speech > 0.6 && log_likelihood / static_cast<double>(tokens.size() + 1) < -1) return {};
  language_ = language;
  return tokens;
}

}  // namespace rushlight::tasks
