#include "tasks/speech/whisper_fallback.h"

#include <bit>

#include "tasks/speech/repetition.h"
#include "tasks/speech/voice_activity.h"

namespace rushlight::tasks {
namespace {

constexpr double kMaxTextCompression = 2.4;
// People repeat themselves too, but no faster than this. Only a dense script needs more.
constexpr size_t kMaxTokensPerSecond = 6;

}  // namespace

WhisperFallback::WhisperFallback(WhisperDecoder& decoder, const Spellings& spellings,
                                 int sample_rate)
    : decoder_(decoder), spellings_(spellings), sample_rate_(sample_rate) {
  const JsonValue saved = decoder.generation();
  if (const auto value = saved.find("logprob_threshold")) min_log_probability_ = value->real();
  if (const auto value = saved.find("no_speech_threshold")) max_no_speech_ = value->real();
  if (const auto value = saved.find("compression_ratio_threshold"))
    max_token_compression_ = value->real();
  if (const auto list = saved.find("temperatures"); list && list->size() > 0) {
    temperatures_.clear();
    for (const JsonValue temperature : *list) temperatures_.push_back(temperature.real());
  }
}

double WhisperFallback::text_compression(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) {
    if (token < decoder_.timestamp_begin()) text += spellings_.bytes_of(token, false).value_or("");
  }
  return compression_ratio(text);
}

bool WhisperFallback::is_unlikely(const Hypothesis& hypothesis) const {
  return hypothesis.mean_log_probability < min_log_probability_;
}

// A saved threshold is meant for transformers, which compresses the tokens' numbers, not the text.
bool WhisperFallback::is_repetitive(std::span<const Token> tokens) const {
  if (!max_token_compression_) return text_compression(tokens) > kMaxTextCompression;
  const size_t width = (std::bit_width(decoder_.vocabulary_size()) + 7) / 8;
  std::string bytes;
  for (const Token token : tokens) {
    for (size_t i = 0; i < width; ++i) bytes.push_back(static_cast<char>(token >> (8 * i)));
  }
  return compression_ratio(bytes) > *max_token_compression_;
}

bool WhisperFallback::is_stuck(const Hypothesis& hypothesis) const {
  return hypothesis.loops ||
         (hypothesis.fills_context && text_compression(hypothesis.tokens) > kMaxTextCompression);
}

WindowText WhisperFallback::best_of_retries(Hypothesis first, bool seems_silent,
                                            size_t max_tokens) {
  // If none passes, take the lowest temperature that does not loop.
  std::optional<Hypothesis> best;
  for (size_t i = 0; i < temperatures_.size(); ++i) {
    Hypothesis next = i == 0 ? first : decoder_.decode(temperatures_[i], max_tokens);
    if (is_stuck(next) || next.tokens.empty()) continue;
    const bool passes = !is_repetitive(next.tokens) && !is_unlikely(next);
    if (passes || (!best && !(seems_silent && is_unlikely(next)))) best = std::move(next);
    if (passes) break;
  }
  if (best) {
    const bool is_too_dense = best->fills_context && best->tokens.size() > max_tokens;
    return {std::move(best->tokens), is_too_dense};
  }
  cut_loops(first.tokens, decoder_.timestamp_begin());
  while (text_compression(first.tokens) > kMaxTextCompression) first.tokens.pop_back();
  return {std::move(first.tokens), true};
}

WindowText WhisperFallback::decode(std::span<const float> samples, bool tells_language) {
  const bool seems_silent = decoder_.encode(samples) > max_no_speech_;
  const size_t max_tokens = kMaxTokensPerSecond * (samples.size() + sample_rate_) / sample_rate_;
  Hypothesis first = decoder_.decode(temperatures_[0], max_tokens);
  // The paper skips a window only if both the no-speech and the log-probability tests fail. But
  // hallucinations are often confident, so one test is enough if no pitch is detected.
  if (first.tokens.empty() || (seems_silent && is_unlikely(first))) return {};
  if ((seems_silent || is_unlikely(first)) && !has_voice(samples, sample_rate_)) return {};

  if (tells_language && !seems_silent) decoder_.keep_language();
  if (tentative_language_.empty() || !tells_language)
    tentative_language_ = decoder_.window_language();
  return best_of_retries(std::move(first), seems_silent, max_tokens);
}

void WhisperFallback::find_language(std::span<const float> samples) {
  if (has_voice(samples, sample_rate_) && decoder_.encode(samples) <= max_no_speech_)
    decoder_.keep_language();
}

}  // namespace rushlight::tasks
