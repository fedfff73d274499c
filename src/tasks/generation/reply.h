// A reply as its tokens arrive: its text, its tool calls, and what ends it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rushlight/generator.h"
#include "tasks/generation/stop_filter.h"
#include "tasks/grammar/reply_format.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {

/// What ends a text, beside its length.
struct StopConditions {
  std::vector<Token> tokens;
  std::vector<std::string> texts;
};

class Reply {
 public:
  /// `format` may be null. `starts_text` is as for TextStream.
  Reply(const TokenizerParts& tokenizer, const GenerateOptions& options, StopConditions stops,
        ReplyFormat* format, bool starts_text);

  bool has_ended() const { return has_ended_; }
  /// `limit` is how the reply ends here if nothing else ends it.
  void add(Token token, std::optional<Generation::Ending> limit);

  Generation result;

 private:
  std::string_view hidden_spelling(Token token, bool is_stop_token) const;

  const TokenizerParts& tokenizer_;
  const GenerateOptions& options_;
  std::vector<Token> stop_tokens_;
  ReplyFormat* format_;
  TextStream stream_;
  StopFilter filter_;
  bool has_ended_ = false;
};

}  // namespace rushlight::tasks
