#include "tasks/generation/chat_format.h"

#include "support/error.h"
#include "support/utf8.h"
#include "tasks/text/regex.h"

namespace rushlight::tasks {

std::string format_chat(JsonValue format, std::span<const Message> messages) {
  if (const std::optional<JsonValue> problem = format.find("problem"))
    fail("cannot chat with this model: {}. Give it a plain prompt", problem->string());
  const size_t first_turn = !messages.empty() && messages[0].role == "system" ? 1 : 0;
  if (first_turn == 1 && !format.find("system"))
    fail("this model's chat format has no system message; put that text in the user's");

  // Python's strip(), which templates trim with, also takes the four separators.
  static const Regex margins(R"(\A[\s\x1c-\x1f]+|(?<![\s\x1c-\x1f])[\s\x1c-\x1f]+\z)");
  std::string prompt(first_turn == 1 ? "" : format["opening"].string());
  for (size_t i = 0; i < messages.size(); ++i) {
    const auto& [role, content] = messages[i];
    const std::string_view expected =
        i < first_turn ? "system" : ((i - first_turn) % 2 == 0 ? "user" : "assistant");
    if (role != expected) fail("message {}: expected the role '{}', found '{}'", i, expected, role);
    require_utf8(content, fmt::format("the {}'s message", role));
    // What comes before the user's first message already has its prefix.
    if (i != first_turn) prompt += format[role]["prefix"].string();
    const std::optional<JsonValue> dropped = format[role].find("drops");
    const std::string kept = dropped ? Regex(dropped->string()).replace_all(content, "") : content;
    prompt += format[role]["trims"].boolean() ? margins.replace_all(kept, "") : kept;
    prompt += format[role]["suffix"].string();
  }
  if (messages.empty() || messages.back().role != "user")
    fail("expected the last message to be the user's");
  return prompt.append(format["reply"].string());
}

}  // namespace rushlight::tasks
