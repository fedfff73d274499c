// Replies that must fit a JSON Schema, or that may call tools.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/generator.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {

/// Follows one reply, token by token.
class ReplyFormat {
 public:
  virtual ~ReplyFormat() = default;

  /// Sets the logit of each token that may not come next to -infinity. `tokens_left` counts that
  /// token, and as it runs out only those stay with which the reply can still be made whole.
  virtual void mask(std::span<float> logits, int64_t tokens_left) = 0;
  /// Takes the chosen token, and the text that it adds when decoded. Returns the text that is now
  /// sure to be no part of a tool call.
  virtual std::string accept(Token token, std::string_view text) = 0;
  /// Whether the token that the model preferred was ever ruled out for lack of room.
  virtual bool was_steered() const = 0;
  /// Once the reply has ended, however it did, returns the text that was held back, and adds the
  /// calls that are whole.
  virtual std::string finish(std::vector<ToolCall>& calls) = 0;
};

/// What a chat template is given.
struct Conversation {
  std::vector<Message> messages;
  std::string tools;
};

/// Holds what the replies of one model share, which is built when it is first needed.
class ReplyFormats {
 public:
  /// `tools` is that member of the file's settings. Both must outlive it.
  ReplyFormats(const TokenizerParts& tokenizer, std::optional<JsonValue> tools);
  ~ReplyFormats();

  /// Where the model's template has no form for tools, they and their calls become plain messages.
  Conversation conversation_for(std::span<const Message> messages,
                                const GenerateOptions& options) const;
  /// Null if the options ask for neither a schema nor tools. `starts_text` is as for TextStream.
  /// The `prompt` makes the ids of calls differ from one turn to the next.
  std::unique_ptr<ReplyFormat> start(const GenerateOptions& options,
                                     std::span<const Token> stop_tokens, bool starts_text,
                                     std::span<const Token> prompt);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rushlight::tasks
