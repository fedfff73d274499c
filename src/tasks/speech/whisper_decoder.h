#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/task_file.h"

namespace rushlight::tasks {

/// Greedy decoding of one window after another, under Whisper's rules.
class WhisperDecoder {
 public:
  /// An empty `language` is found out from the first window that has speech.
  WhisperDecoder(TaskFile& file, std::string language, bool gives_times);

  /// The tokens up to the end of the text. None, if the model takes it that nobody speaks.
  std::vector<Token> decode(std::span<const float> samples);

  const std::string& language() const { return language_; }
  /// How many samples into the window a token points, if it is a timestamp.
  std::optional<size_t> time_of(Token token) const;

 private:
  void listen(std::span<const float> samples);
  std::string likeliest_language(std::span<const float> logits) const;
  void forbid(Token begin, Token end);
  void apply_rules(std::span<const Token> tokens);
  void apply_rules_of_time(std::span<const Token> tokens);

  TaskFile& file_;
  JsonValue settings_;
  std::string language_;
  bool gives_times_;
  Token end_;
  Token first_time_;
  std::vector<Token> never_;
  std::vector<Token> never_first_;
  std::vector<float> logits_;
};

}  // namespace rushlight::tasks
