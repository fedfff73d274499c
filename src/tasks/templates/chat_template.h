#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "rushlight/generator.h"
#include "support/json_value.h"
#include "tasks/templates/tree.h"

namespace rushlight::tasks {

/// What transformers' `apply_chat_template` does.
class ChatTemplate {
 public:
  struct Request {
    std::span<const Message> messages;
    /// A JSON array, or empty.
    std::string_view tools = {};
    /// A JSON object, or empty.
    std::string_view variables = {};
    /// Whether the text ends where the assistant goes on: in the last message if that is the
    /// assistant's, and otherwise in a new one.
    bool awaits_reply = true;
    size_t max_steps = jinja::kMaxSteps;
  };

  /// `format` is the "chat" of a file's settings. Throws if the model cannot chat.
  explicit ChatTemplate(JsonValue format);

  jinja::Traced render(const Request& request) const;

  /// The template's own strings and special tokens, one to a line.
  std::string strings() const;
  /// The constructs that are refused if a conversation reaches them.
  std::set<std::string> unsupported() const;

 private:
  jinja::Value variables_for(const Request& request, bool continues) const;

  jinja::Node default_;
  std::optional<jinja::Node> tool_use_;
  jinja::Values special_tokens_;  // Names and values take turns.
};

/// The roles that may be part of a marker, as in `'<|' + role + '|>'`. Any other is text.
std::span<const std::string_view> known_roles();

}  // namespace rushlight::tasks
