#include "tasks/grammar/reply_format.h"

#include "support/error.h"

namespace rushlight::tasks {

struct ReplyFormats::Parts {};

ReplyFormats::ReplyFormats(const TokenizerParts& /*tokenizer*/,
                           std::optional<JsonValue> /*tools*/) {}
ReplyFormats::~ReplyFormats() = default;

Conversation ReplyFormats::conversation_for(std::span<const Message> messages,
                                            const GenerateOptions& options) const {
  return {{messages.begin(), messages.end()}, options.tools};
}

std::unique_ptr<ReplyFormat> ReplyFormats::start(const GenerateOptions& options,
                                                 std::span<const Token> /*stop_tokens*/,
                                                 bool /*starts_text*/,
                                                 std::span<const Token> /*prompt*/) {
  if (!options.json_schema.empty() || !options.tools.empty())
    fail("json_schema and tools are not supported");
  return nullptr;
}

}  // namespace rushlight::tasks
