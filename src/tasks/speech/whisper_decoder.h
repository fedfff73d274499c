#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/task_file.h"

namespace rushlight::tasks {

/// One pass of the decoder over a window.
struct Hypothesis {
  /// Up to the end of the text.
  std::vector<Token> tokens;
  double mean_log_probability = 0;
  /// Whether the model's context was full before the text ended.
  bool fills_context = false;
  /// Whether decoding was abandoned because it kept repeating a phrase.
  bool loops = false;
};

/// Runs the model on one window after another, under Whisper's rules for its tokens.
class WhisperDecoder {
 public:
  /// An empty `language` means the saved one. If there is none, each window has its own until
  /// `keep_language` is called.
  WhisperDecoder(TaskFile& file, std::string language, bool gives_times);

  /// Encodes a window, and returns the probability that nobody speaks in it.
  double encode(std::span<const float> samples);
  /// Decodes that window. The same temperature always gives the same tokens. Decoding stops once a
  /// repetition is longer than `longest_loop` tokens.
  Hypothesis decode(double temperature, size_t longest_loop);

  /// Takes that window's language for all that follow.
  void keep_language() { language_ = window_language_; }
  /// Empty until it is known.
  const std::string& language() const { return language_; }
  const std::string& window_language() const { return window_language_; }

  /// The checkpoint's generation settings, under transformers' names.
  JsonValue generation() const { return generation_; }
  bool gives_times() const { return gives_times_; }
  Token timestamp_begin() const { return timestamp_begin_; }
  size_t vocabulary_size() const { return logits_.size(); }
  /// How many samples into the window a token points, if it is a timestamp.
  std::optional<size_t> time_of(Token token) const;

 private:
  std::string likeliest_language(std::span<const float> logits) const;
  std::vector<Token> prompt() const;
  int64_t max_length(int64_t prompt_length) const;
  void suppress(Token begin, Token end);
  void apply_rules(std::span<const Token> tokens);
  void apply_timestamp_rules(std::span<const Token> tokens);

  TaskFile& file_;
  JsonValue settings_;
  JsonValue generation_;
  std::string language_;
  std::string window_language_;
  bool gives_times_;
  Token end_;
  Token timestamp_begin_;
  std::vector<Token> suppressed_;
  std::vector<Token> suppressed_at_start_;
  std::vector<float> logits_;
};

}  // namespace rushlight::tasks
