#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tasks/encoding/batches.h"
#include "tasks/task_file.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {

/// Takes texts through the tokenizer and the model of a file for text encoding.
class TextEncoder {
 public:
  /// Called once the model has run on these inputs, each as a row of `length` tokens. Any padding
  /// comes at the end of a row.
  using OnBatch = std::function<void(std::span<const size_t> inputs, int64_t length)>;

  /// `file` must outlive it.
  explicit TextEncoder(TaskFile& file);

  /// With its special tokens, and truncated to what the model reads.
  Encoding encode(std::string_view text, std::optional<std::string_view> pair = {}) const;
  void run(std::span<const Encoding> inputs, const OnBatch& on_batch);

 private:
  enum class Input : uint8_t { kTokens, kTypes, kMask };

  std::vector<Token> tokens_of(std::string_view text) const;
  void run_batch(std::span<const Encoding> inputs, std::span<const size_t> batch, int64_t length);

  TaskFile& file_;
  int64_t max_tokens_;
  bool truncates_left_;
  std::optional<Token> padding_;
  TokenizerParts tokenizer_;
  std::vector<Input> inputs_;  // Of `forward`, in order.
};

}  // namespace rushlight::tasks
