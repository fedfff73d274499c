#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/generator.h"
#include "support/json_value.h"
#include "tasks/generation/turn_delimiter.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {

/// The prompt for the assistant's next message, in which the template's text is markup. So are the
/// `reply_tags` in the assistant's earlier messages. `format` is the "chat" of a file's settings.
MarkedText format_chat(JsonValue format, std::span<const Message> messages,
                       std::span<const std::string> reply_tags = {});

/// A chat format, bound to a tokenizer.
class ChatFormat {
 public:
  /// `format` and `tokenizer` must outlive it. Throws if the model cannot chat.
  ChatFormat(JsonValue format, const TokenizerParts& tokenizer, std::span<const Token> stop_tokens);

  /// The prompt for the assistant's next message. No message can spell a marker, and one that
  /// spells the plain text between two turns is refused.
  std::vector<Token> encode(std::span<const Message> messages, std::string_view tools,
                            std::string_view variables) const;

  /// The marker that ends the assistant's turn.
  std::optional<Token> end_token() const { return end_token_; }
  /// For a template that has no such marker, the text that leads on to the user's turn.
  const std::optional<std::string>& end_text() const { return end_text_; }

 private:
  void find_markers(std::span<const Token> stop_tokens);
  void find_end_of_turn();
  std::optional<Token> first_marker(std::string_view text) const;
  std::vector<TurnDelimiter> plain_delimiters(bool is_in_reply) const;

  JsonValue format_;
  const TokenizerParts& tokenizer_;
  Markers markers_;
  std::vector<std::string> reply_tags_;
  std::optional<Token> end_token_;
  std::optional<std::string> end_text_;
};

}  // namespace rushlight::tasks
