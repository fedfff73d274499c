// The tokens that a language model has read, and how much of them a new prompt can keep.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/task_file.h"

namespace rushlight::tasks {

class TokenCache {
 public:
  /// The file must outlive it.
  explicit TokenCache(TaskFile& file);

  std::span<const Token> tokens() const { return tokens_; }

  /// Forgets all but a start of `prompt`, which is not empty, and never keeps its last token. Only
  /// a prompt that extends the previous one keeps anything, as in a conversation. Any other is read
  /// from the start, so that repeating a call gives the same rounding.
  void rewind_for(std::span<const Token> prompt);
  /// Makes the next `rewind_for` keep nothing.
  void forget() { prompt_size_ = SIZE_MAX; }
  /// Reads further tokens, and returns the logits for the next one.
  std::span<const float> read(std::span<const Token> tokens);

  /// How many guesses `read_next` takes.
  size_t most_guesses() const { return most_guesses_; }
  /// Whether `token` is the next of the guesses that were read.
  bool has_read(Token token) const { return !ahead_.empty() && ahead_.front() == token; }
  /// Gives what `read` would for one token, bit for bit. If the token was a right guess, its logits
  /// are known already. Otherwise the model reads it, and `guesses` of the next tokens in the same
  /// call.
  std::span<const float> read_next(Token token, std::span<const Token> guesses);

 private:
  /// A method that reads tokens, and how many it takes in a call.
  struct Reader {
    std::string_view method;
    size_t fewest;
    size_t most;
  };

  Reader reader(std::string_view method) const;

  TaskFile& file_;
  bool reads_prompts_whole_;  // Its tokens see later ones in the prompt, and so no part stands
                              // alone.
  Reader step_;
  Reader prefill_;
  std::vector<Token> tokens_;
  size_t prompt_size_ = 0;

  size_t most_guesses_ = 0;
  // What the last call read beyond `tokens_`, and a row of logits for each.
  std::vector<Token> ahead_;
  std::span<const float> logits_ahead_;

  // Keys and values can be rewound to any position. A window or a recurrent layer's state cannot,
  // so those are saved after each prompt.
  std::optional<std::string> carried_;  // The start of such states' names.
  std::vector<std::byte> saved_;
  size_t saved_at_ = 0;
  bool is_whole_ = true;  // False while a call that failed may have left those partly updated.
};

}  // namespace rushlight::tasks
