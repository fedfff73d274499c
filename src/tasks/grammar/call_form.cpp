#include "tasks/grammar/call_form.h"

#include <algorithm>

#include "support/error.h"
#include "tasks/grammar/characters.h"
#include "tasks/grammar/vocabulary.h"

namespace rushlight::tasks {
namespace {

constexpr size_t kMaxFormBytes = 1000;

void add_paragraph(std::string& text, std::string_view more) {
  if (!text.empty() && !more.empty()) text += "\n\n";
  text += more;
}

// As JsonValue::dump, but a model reads other scripts better without escapes.
std::string readable_json(JsonValue value) {
  if (value.kind() == JsonValue::Kind::kString) return in_quotes(value.string());
  const bool is_object = value.kind() == JsonValue::Kind::kObject;
  if (!is_object && value.kind() != JsonValue::Kind::kArray) return value.dump();
  std::string children;
  for (const JsonValue child : value) {
    if (!children.empty()) children += ", ";
    if (is_object) children += in_quotes(child.key()) + ": ";
    children += readable_json(child);
  }
  return is_object ? '{' + children + '}' : '[' + children + ']';
}

}  // namespace

CallForm::CallForm(std::optional<JsonValue> settings, const TokenizerParts& tokenizer) {
  if (!settings) return;
  if (const std::optional<JsonValue> role = settings->find("listing_role")) {
    listing_role = role->string();
    return;
  }
  is_plain = false;
  // A text is a list of strings and of the ids of special tokens.
  const auto text_in = [&](JsonValue pieces, bool may_be_empty = true) {
    std::string text;
    for (const JsonValue piece : pieces) {
      if (piece.kind() == JsonValue::Kind::kString) {
        text += piece.string();
        continue;
      }
      const Token token = piece.integer();
      if (!tokenizer.added.contains(token)) piece.reject("expected an added token");
      if (std::ranges::count(markers, token) == 0) markers.push_back(token);
      const auto byte = kFirstMarkerByte + (std::ranges::find(markers, token) - markers.begin());
      if (byte > 0xFF) piece.reject("a tool call has too many special tokens");
      text += static_cast<char>(byte);
    }
    if (text.size() > kMaxFormBytes || (text.empty() && !may_be_empty))
      pieces.reject(fmt::format("expected 1 to {} bytes, found {}", kMaxFormBytes, text.size()));
    return text;
  };
  trigger = text_in((*settings)["trigger"], false);
  before_name = text_in((*settings)["before_name"]);
  after_name = text_in((*settings)["after_name"]);
  after_arguments = text_in((*settings)["after_arguments"]);
  end = text_in((*settings)["end"]);
  between.reset();
  if (const std::optional<JsonValue> text = settings->find("between"))
    between = text_in(*text, false);
  if (const std::optional<JsonValue> texts = settings->find("pairs")) {
    pairs = {text_in((*texts)["before_key"], false), text_in((*texts)["after_key"], false),
             text_in((*texts)["after_value"], false)};
    for (const char* word : {"true", "false", "null"})
      pairs->words.emplace_back(text_in((*texts)[word], false), word);
  }
}

void CallForm::cut_at_stop_tokens(std::span<const Token> stop_tokens) {
  std::string stops;
  for (size_t at = 0; at < markers.size(); ++at) {
    if (std::ranges::count(stop_tokens, markers[at]) > 0)
      stops += static_cast<char>(kFirstMarkerByte + at);
  }
  const auto cut = [&](std::string& text) {
    const size_t at = text.find_first_of(stops);
    if (at != std::string::npos) text.resize(at);
    return at != std::string::npos;
  };
  cut(end);
  if (cut(after_arguments)) {
    end.clear();
    between.reset();
  }
  if (between && cut(*between)) between.reset();
}

std::vector<Message> plain_messages(std::span<const Message> messages,
                                    std::optional<JsonValue> tools, const CallForm& form) {
  const auto call_text = [&](std::string_view name, std::string_view arguments) {
    return fmt::format("{}{}{}{}{}{}", form.trigger, form.before_name, name, form.after_name,
                       arguments.empty() ? "{}" : arguments, form.after_arguments);
  };
  std::vector<Message> result;
  bool follows_answer = false;
  for (const Message& message : messages) {
    const bool is_answer = message.role == "tool";
    std::string text = message.content;
    if (is_answer) text = fmt::format("<tool_response>\n{}\n</tool_response>", message.content);
    for (const ToolCall& call : message.tool_calls)
      text += (text.empty() ? "" : "\n") + call_text(call.name, call.arguments);
    // Many templates demand that user and assistant alternate.
    if (!follows_answer || (!is_answer && message.role != "user"))
      result.push_back({is_answer ? "user" : message.role, ""});
    add_paragraph(result.back().content, text);
    follows_answer = is_answer;
  }
  if (!tools || result.empty()) return result;

  std::string listing = "You can call these tools:\n";
  for (const JsonValue tool : *tools) listing += readable_json(tool["function"]) + '\n';
  listing += "\nTo call one, write:\n" + call_text("NAME", "{...}") +
             "\nIts result comes in <tool_response>.";
  if (result[0].role == "system") {
    add_paragraph(result[0].content, listing);
  } else if (result[0].role == form.listing_role) {
    add_paragraph(listing, result[0].content);
    result[0].content = listing;
  } else {
    result.insert(result.begin(), {form.listing_role, listing});
  }
  return result;
}

}  // namespace rushlight::tasks
