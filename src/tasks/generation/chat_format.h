#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/generator.h"
#include "support/json_value.h"
#include "tasks/generation/turn_delimiter.h"
#include "tasks/templates/chat_template.h"
#include "tasks/templates/turn_samples.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {

/// A chat template, bound to a tokenizer.
class ChatFormat {
 public:
  /// `format` is the "chat" of a file's settings. `tokenizer` must outlive it. Throws if the model
  /// cannot chat.
  ChatFormat(JsonValue format, const TokenizerParts& tokenizer, std::span<const Token> stop_tokens);

  /// The prompt for the assistant's next message, or for the rest of the last one if that is the
  /// assistant's. `tools` is a JSON array and `variables` a JSON object, and either may be empty.
  /// Nothing given can spell a marker, and what spells the plain text between two turns is refused.
  std::vector<Token> encode(std::span<const Message> messages, std::string_view tools,
                            std::string_view variables) const;

  /// The marker that ends the assistant's turn.
  std::optional<Token> end_token() const { return end_token_; }
  /// For a template that has no such marker, the text that leads on to the user's turn.
  const std::optional<std::string>& end_text() const { return end_text_; }

 private:
  void find_markers(std::string_view written, std::span<const Token> stop_tokens);
  void find_end_of_turn(const TurnSamples& samples);
  void find_delimiters(const TurnSamples& samples);
  std::optional<Token> first_marker(std::string_view text) const;
  void refuse_delimiters(const jinja::Traced& prompt, bool has_tools) const;
  MarkedText marked(const jinja::Traced& prompt) const;

  ChatTemplate template_;
  const TokenizerParts& tokenizer_;
  Markers markers_;
  std::vector<std::string> reply_tags_;
  std::optional<Token> end_token_;
  std::optional<std::string> end_text_;
  // The delimiters that have no marker: before a user's turn, around a tool's, and the others.
  std::vector<TurnDelimiter> to_user_;
  std::vector<TurnDelimiter> around_tools_;
  std::vector<TurnDelimiter> other_delimiters_;
};

}  // namespace rushlight::tasks
