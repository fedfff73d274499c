// How a model writes its tool calls.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/generator.h"
#include "tasks/text/tokenizer_parts.h"

namespace rushlight::tasks {

/// Calls are `trigger` and `before_name`, then each one's name, `after_name`, arguments and
/// `after_arguments`, with `between` before each further name, and then `end`. In these texts a
/// special token is a marker byte.
struct CallForm {
  /// For arguments that are not one JSON object. A string has no quotes or escapes.
  struct Pairs {
    std::string before_key;
    std::string after_key;
    std::string after_value;
    /// The template's spellings of true, false and null, each with JSON's.
    std::vector<std::pair<std::string, std::string>> words;
  };

  /// `settings` is the "tools" of a file's settings. Without a form there, it is the plain one.
  CallForm(std::optional<JsonValue> settings, const TokenizerParts& tokenizer);

  /// The template writes what ends the turn, but in a reply that is the stop token.
  void cut_at_stop_tokens(std::span<const Token> stop_tokens);
  /// A call in JSON alone can only open a reply, or any example of JSON would start one.
  bool may_follow_text() const { return !trigger.starts_with('{') && !trigger.starts_with("[{"); }

  bool is_plain = true;
  /// Whose message lists the tools, in the plain form.
  std::string listing_role = "system";
  std::vector<Token> markers;

  std::string trigger = "<tool_call>";
  std::string before_name = "\n{\"name\": \"";
  std::string after_name = "\", \"arguments\": ";
  std::optional<Pairs> pairs;
  std::string after_arguments = "}\n</tool_call>";
  /// None if a reply has at most one call.
  std::optional<std::string> between = "\n" + trigger + before_name;
  std::string end;
};

/// The conversation in the plain form, for a template that knows nothing of tools. `tools` are
/// those to list.
std::vector<Message> plain_messages(std::span<const Message> messages,
                                    std::optional<JsonValue> tools, const CallForm& form);

}  // namespace rushlight::tasks
