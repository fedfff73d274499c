#include "tasks/generation/logits_processors.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "tasks/task_file.h"

namespace rushlight::tasks {
namespace {

using Logits = std::span<float>;
using Tokens = std::span<const Token>;
using Stage = std::function<void(Logits logits, Tokens history)>;

// What is added to the logit of a sequence's last token, after its other tokens.
struct Bias {
  std::vector<Token> sequence;
  float amount;
};

bool has(Logits logits, Token token) { return token >= 0 && token < std::ssize(logits); }

float& logit_of(Logits logits, Token token) {
  if (!has(logits, token))
    fail("the generation settings name the token {}, and the model has {}", token, logits.size());
  return logits[token];
}

void suppress(Logits logits, Tokens tokens) {
  for (const Token token : tokens) {
    if (has(logits, token)) logits[token] = -INFINITY;
  }
}

std::vector<Token> sequence_in(JsonValue list) {
  if (list.size() == 0) list.reject("expected at least one token");
  return tokens_in(list);
}

int64_t count_in(JsonValue count) {
  if (count.integer() < 0 || count.integer() > INT32_MAX) count.reject("expected 0 or more");
  return count.integer();
}

double checked_factor(std::string_view name, double factor) {
  if (factor <= 0 || !std::isfinite(factor))
    fail("{}: expected a number above 0, found {}", name, factor);
  return factor;
}

Stage sequence_bias(std::vector<Bias> biases) {
  return [biases = std::move(biases)](Logits logits, Tokens history) {
    for (const auto& [sequence, amount] : biases) {
      const Tokens start = Tokens(sequence).first(sequence.size() - 1);
      float& logit = logit_of(logits, sequence.back());
      // transformers passes over a sequence that is longer than the history, even by one token.
      if (sequence.size() <= history.size() &&
          std::ranges::equal(history.last(start.size()), start))
        logit += amount;
    }
  };
}

// Penalizes each token of `text`, or else of the history, once.
Stage repetition_penalty(double penalty, std::optional<Tokens> text = {}) {
  return [penalty = static_cast<float>(penalty), text](Logits logits, Tokens history) {
    std::vector<bool> is_done(logits.size());
    for (const Token token : text.value_or(history)) {
      if (!has(logits, token) || is_done[token]) continue;
      is_done[token] = true;
      logits[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    }
  };
}

// Rules out what would repeat an n-gram of `text`, or else of the history.
Stage no_repeat_ngram(size_t n, std::optional<Tokens> text = {}) {
  return [n, text](Logits logits, Tokens history) {
    const Tokens earlier = text.value_or(history);
    for (size_t end = n; end <= earlier.size() && n - 1 <= history.size(); ++end) {
      if (std::ranges::equal(earlier.subspan(end - n, n - 1), history.last(n - 1)))
        suppress(logits, earlier.subspan(end - 1, 1));
    }
  };
}

// Acts while the history's length is at least `begin` and less than `end`.
Stage suppress_tokens(std::vector<Token> tokens, int64_t begin, int64_t end) {
  return [tokens = std::move(tokens), begin, end](Logits logits, Tokens history) {
    if (std::ssize(history) >= begin && std::ssize(history) < end) suppress(logits, tokens);
  };
}

Stage force_tokens(std::vector<Token> tokens, int64_t length) {
  return [tokens = std::move(tokens), length](Logits logits, Tokens history) {
    if (std::ssize(history) != length) return;
    std::ranges::fill(logits, -INFINITY);
    for (const Token token : tokens) logit_of(logits, token) = 0;
  };
}

// Makes `eos_tokens` exponentially likelier once the history is longer than `start`.
Stage length_penalty(std::vector<Token> eos_tokens, int64_t start, double factor) {
  return [eos_tokens = std::move(eos_tokens), start, factor](Logits logits, Tokens history) {
    if (std::ssize(history) <= start) return;
    constexpr double kLargest = std::numeric_limits<float>::max();
    const double growth = std::min(std::pow(factor, std::ssize(history) - start) - 1, kLargest);
    for (const Token end : eos_tokens) {
      float& logit = logit_of(logits, end);
      if (std::isfinite(logit))  // A suppressed token stays suppressed.
        logit = static_cast<float>(std::min(logit + (std::abs(logit) * growth), kLargest));
    }
  };
}

std::vector<Bias> biases_in(JsonValue pairs) {
  std::vector<Bias> biases;
  for (const JsonValue pair : pairs)
    biases.push_back({sequence_in(pair.at(0)), static_cast<float>(pair.at(1).real())});
  return biases;
}

// As in transformers, a lone EOS token is not treated as a bad word.
std::vector<Bias> bans_in(JsonValue words, Tokens eos_tokens) {
  std::vector<Bias> bans;
  for (const JsonValue word : words) {
    if (word.size() != 1 || std::ranges::count(eos_tokens, word.at(0).integer()) == 0)
      bans.push_back({sequence_in(word), -INFINITY});
  }
  return bans;
}

}  // namespace

LogitsProcessors::LogitsProcessors(JsonValue settings, const Call& call) {
  const auto add = [&](Stage stage) { stages_.push_back(std::move(stage)); };
  const auto count = [&](std::string_view name) {
    const std::optional<JsonValue> setting = settings.find(name);
    return setting ? count_in(*setting) : 0;
  };
  const auto factor = [&](std::string_view name, std::optional<double> given = {}) {
    const std::optional<JsonValue> setting = settings.find(name);
    return checked_factor(name, given.value_or(setting ? setting->real() : 1));
  };
  const int64_t prompt = call.prompt_length;
  const std::optional<JsonValue> listed_eos = settings.find("eos_token_id");
  const std::vector<Token> eos_tokens = listed_eos ? tokens_in(*listed_eos) : call.stop_tokens;

  if (const auto pairs = settings.find("sequence_bias")) add(sequence_bias(biases_in(*pairs)));
  if (const double reward = factor("encoder_repetition_penalty"); reward != 1)
    add(repetition_penalty(1 / reward, call.encoder_input));
  if (const double penalty = factor("repetition_penalty", call.repetition_penalty); penalty != 1)
    add(repetition_penalty(penalty));
  const int64_t ngram = call.no_repeat_ngram_size.value_or(count("no_repeat_ngram_size"));
  if (ngram < 0) fail("no_repeat_ngram_size: expected 0 or more, found {}", ngram);
  if (ngram > 0) add(no_repeat_ngram(ngram));
  if (const int64_t n = count("encoder_no_repeat_ngram_size"); n > 0)
    add(no_repeat_ngram(n, call.encoder_input));
  if (const auto words = settings.find("bad_words_ids"))
    add(sequence_bias(bans_in(*words, eos_tokens)));
  add(suppress_tokens(
      call.stop_tokens, 0,
      settings.find("min_new_tokens") ? prompt + count("min_new_tokens") : count("min_length")));
  const std::optional<JsonValue> first = settings.find("forced_bos_token_id");
  if (first) add(force_tokens({first->integer()}, 1));
  if (const auto last = settings.find("forced_eos_token_id"))
    add(force_tokens(sequence_in(*last), call.max_length - 1));
  if (const auto decay = settings.find("exponential_decay_length_penalty")) {
    add(length_penalty(eos_tokens, prompt + count_in(decay->at(0)),
                       checked_factor(decay->key(), decay->at(1).real())));
  }
  if (const auto tokens = settings.find("suppress_tokens"))
    add(suppress_tokens(tokens_in(*tokens), 0, INT64_MAX));
  if (const auto tokens = settings.find("begin_suppress_tokens")) {
    const int64_t begin = first && prompt == 1 ? 2 : prompt;
    add(suppress_tokens(tokens_in(*tokens), begin, begin + 1));
  }
}

void LogitsProcessors::apply(std::span<float> logits, std::span<const Token> history) const {
  for (const Stage& stage : stages_) stage(logits, history);
}

}  // namespace rushlight::tasks
