#include "tasks/generation/chat_format.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "os/system.h"
#include "support/error.h"
#include "support/utf8.h"
#include "tasks/text/regex.h"
#include "tasks/text/stages.h"

namespace rushlight::tasks {
namespace {

void require_usable(JsonValue format) {
  if (const std::optional<JsonValue> problem = format.find("problem"))
    fail("cannot chat with this model: {}. Give it a plain prompt", problem->string());
}

// Python's strip(), which templates trim with, also takes the four separators.
std::string trimmed(std::string_view text) {
  static const Regex margins(R"(\A[\s\x1c-\x1f]+|(?<![\s\x1c-\x1f])[\s\x1c-\x1f]+\z)");
  return margins.replace_all(text, "");
}

// A text of the template, with the local time in place of each of the format's "dates".
std::string dated(JsonValue format, JsonValue text) {
  std::string result(text.string());
  const std::optional<JsonValue> dates = format.find("dates");
  if (!dates) return result;
  const std::tm local = os::local_time();
  for (const JsonValue date : *dates) {
    std::array<char, 128> written = {};
    const size_t size =
        std::strftime(written.data(), written.size(), std::string(date.string()).c_str(), &local);
    if (size == 0) date.reject("expected a format of a date");
    result = Regex::literal(date.key()).replace_all(result, {written.data(), size});
    check_growth(text.string().size(), result.size());
  }
  return result;
}

// What the template shows of a message.
std::string shown(JsonValue role, const std::string& content) {
  require_utf8(content, fmt::format("the {}'s message", role.key()));
  const std::optional<JsonValue> dropped = role.find("drops");
  const std::string kept = dropped ? Regex(dropped->string()).replace_all(content, "") : content;
  if (const std::optional<JsonValue> refused = role.find("refuses")) {
    for (const JsonValue entry : *refused) {
      const std::string_view text = entry.string();
      if (text.empty() ? trimmed(kept).empty() : content.find(text) != std::string::npos) {
        fail(
            "the {}'s message {}, for which this model's chat template has a rule that is not "
            "supported; change the message, or give a plain prompt",
            role.key(), text.empty() ? "is empty" : "has " + json_string(text));
      }
    }
  }
  return role["trims"].boolean() ? trimmed(kept) : kept;
}

void append_content(std::string_view content, std::span<const std::string> tags,
                    MarkedText& prompt) {
  while (!content.empty()) {
    const auto tag = std::ranges::find_if(
        tags, [&](const std::string& each) { return content.starts_with(each); });
    const size_t size = tag == tags.end() ? 1 : tag->size();
    prompt.append(content.substr(0, size), tag != tags.end());
    content.remove_prefix(size);
  }
}

// All the text that the template may write, with the pieces that can meet side by side.
std::string template_text(JsonValue format) {
  const auto part = [&](std::string_view role, std::string_view side) {
    return format.find(role) ? format[role][side].string() : "";
  };
  std::string text =
      fmt::format("{}\n{}\n{}\n{}{}\n{}{}\n{}{}", format["opening"].string(),
                  part("system", "prefix"), part("system", "suffix"), part("user", "suffix"),
                  part("assistant", "prefix"), part("assistant", "suffix"), part("user", "prefix"),
                  part("user", "suffix"), format["reply"].string());
  if (const std::optional<JsonValue> markers = format.find("markers")) {
    for (const JsonValue marker : *markers) text.append("\n").append(marker.string());
  }
  return text;
}

// Vocabularies also add runs of spaces, words and single signs, which any text may have.
bool is_ordinary(std::string_view spelling) {
  static const Regex ordinary(R"(\A[\s▁]*(?:\p{Lu}?[\p{Ll}\p{Lo}\p{N}]*|[!-~])[\s▁]*\z)");
  return !ordinary.find_all(spelling).empty();
}

// The template's text from the end of one role's message to the start of the other's.
std::string between(JsonValue format, std::string_view role, std::string_view next) {
  return dated(format, format[role]["suffix"]) + dated(format, format[next]["prefix"]);
}

struct Prompt {
  MarkedText text;
  // Where each message begins and ends in it.
  std::vector<std::pair<size_t, size_t>> contents;
};

Prompt lay_out(JsonValue format, std::span<const Message> messages,
               std::span<const std::string> reply_tags) {
  require_usable(format);
  const size_t first_turn = !messages.empty() && messages[0].role == "system" ? 1 : 0;
  if (first_turn == 1 && !format.find("system"))
    fail("this model's chat format has no system message; put that text in the user's");

  MarkedText prompt;
  std::vector<std::pair<size_t, size_t>> contents;
  const auto write = [&](JsonValue text) { prompt.append(dated(format, text), true); };
  if (first_turn == 0) write(format["opening"]);
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string& role = messages[i].role;
    const std::string& content = messages[i].content;
    const std::string_view expected =
        i < first_turn ? "system" : ((i - first_turn) % 2 == 0 ? "user" : "assistant");
    if (role != expected) fail("message {}: expected the role '{}', found '{}'", i, expected, role);
    // What comes before the user's first message already has its prefix.
    if (i != first_turn) write(format[role]["prefix"]);
    const size_t begin = prompt.text().size();
    append_content(shown(format[role], content),
                   role == "assistant" ? reply_tags : reply_tags.first(0), prompt);
    contents.emplace_back(begin, prompt.text().size());
    write(format[role]["suffix"]);
  }
  if (messages.empty() || messages.back().role != "user")
    fail("expected the last message to be the user's");
  write(format["reply"]);
  return {std::move(prompt), std::move(contents)};
}

}  // namespace

MarkedText format_chat(JsonValue format, std::span<const Message> messages,
                       std::span<const std::string> reply_tags) {
  return lay_out(format, messages, reply_tags).text;
}

ChatFormat::ChatFormat(JsonValue format, const TokenizerParts& tokenizer,
                       std::span<const Token> stop_tokens)
    : format_(format), tokenizer_(tokenizer) {
  require_usable(format);
  find_markers(stop_tokens);
  find_end_of_turn();
}

// Not every tokenizer flags its template's markers as special.
void ChatFormat::find_markers(std::span<const Token> stop_tokens) {
  const std::string text = template_text(format_);
  for (const auto& [token, added] : tokenizer_.added) {
    const auto& [spelling, is_special] = added;
    const bool is_used =
        text.find(spelling) != std::string::npos || std::ranges::count(stop_tokens, token) > 0;
    if (is_special || (is_used && !is_ordinary(spelling))) markers_.insert(token);
    // These appear in a reply's text and start no turn, so in the history they stay single tokens.
    if (!is_special && (spelling == "<think>" || spelling == "</think>"))
      reply_tags_.push_back(spelling);
  }
}

void ChatFormat::find_end_of_turn() {
  const std::optional<JsonValue> closing = format_.find("closing");
  const std::string to_user = between(format_, "assistant", "user");
  if (closing) end_token_ = first_marker(closing->string());
  if (!end_token_) end_token_ = first_marker(to_user);
  // The space that ends it may come in one token with the next word, or not at all.
  if (!end_token_ && !trimmed(to_user).empty())
    end_text_ = to_user.substr(0, to_user.find_last_not_of(" \n") + 1);
}

std::optional<Token> ChatFormat::first_marker(std::string_view text) const {
  for (const Token token : tokenizer_.encode({text, true}, {})) {
    if (markers_.contains(token)) return token;
  }
  return std::nullopt;
}

// A reply may hold any delimiter but the one that ends it, and must be accepted as chat history.
std::vector<TurnDelimiter> ChatFormat::plain_delimiters(bool is_in_reply) const {
  std::vector<std::string> texts = {between(format_, "assistant", "user")};
  if (!is_in_reply) {
    texts.push_back(between(format_, "user", "assistant"));
    texts.push_back(dated(format_, format_["user"]["suffix"]) + dated(format_, format_["reply"]));
    if (format_.find("system")) texts.push_back(dated(format_, format_["system"]["suffix"]));
  }
  std::vector<TurnDelimiter> delimiters;
  for (const std::string& text : texts) {
    if (!first_marker(text)) delimiters.emplace_back(text);
  }
  return delimiters;
}

std::vector<Token> ChatFormat::encode(std::span<const Message> messages, std::string_view /*tools*/,
                                      std::string_view /*variables*/) const {
  const Prompt prompt = lay_out(format_, messages, reply_tags_);
  const std::vector<TurnDelimiter> in_replies = plain_delimiters(true);
  const std::vector<TurnDelimiter> in_others = plain_delimiters(false);
  for (size_t i = 0; i < messages.size(); ++i) {
    const bool is_reply = messages[i].role == "assistant";
    const auto [begin, end] = prompt.contents[i];
    for (const TurnDelimiter& delimiter : is_reply ? in_replies : in_others) {
      if (!delimiter.is_spelled(prompt.text.text(), begin, end, is_reply)) continue;
      fail(
          "the {}'s message has {}, which this model's chat template puts between two turns, so "
          "the model would read a new turn there; change the message, or give a plain prompt",
          messages[i].role, json_string(delimiter.core()));
    }
  }
  return tokenizer_.encode(prompt.text, markers_);
}

}  // namespace rushlight::tasks
