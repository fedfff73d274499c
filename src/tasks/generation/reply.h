// A reply as its tokens arrive: its text, its tool calls, and what ends it.
#pragma once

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

/// Where a reply is cut off.
struct LengthLimit {
  int64_t tokens;
  Generation::Ending ending;
  /// Whether the settings force a stop token there, which is then not the model's choice.
  bool forces_stop_token;
};

class Reply {
 public:
  /// `format` may be null. `starts_text` is as for TextStream.
  Reply(const TokenizerParts& tokenizer, const GenerateOptions& options, StopConditions stops,
        const LengthLimit& limit, ReplyFormat* format, bool starts_text);

  bool has_ended() const { return has_ended_; }
  void add(Token token);

  Generation result;

 private:
  std::string_view hidden_spelling(Token token, bool is_stop_token) const;

  const TokenizerParts& tokenizer_;
  const GenerateOptions& options_;
  std::vector<Token> stop_tokens_;
  LengthLimit limit_;
  ReplyFormat* format_;
  TextStream stream_;
  StopFilter filter_;
  bool has_ended_ = false;
};

}  // namespace rushlight::tasks
