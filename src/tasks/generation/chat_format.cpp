#include "tasks/generation/chat_format.h"

#include <algorithm>

#include "support/error.h"
#include "tasks/text/regex.h"

namespace rushlight::tasks {
namespace {

using jinja::Origin;

// Vocabularies also add runs of spaces, words and single signs, which any text may have.
bool is_ordinary(std::string_view spelling) {
  static const Regex ordinary(R"(\A[\s▁]*(?:\p{Lu}?[\p{Ll}\p{Lo}\p{N}]*|[!-~])[\s▁]*\z)");
  return !ordinary.find_all(spelling).empty();
}

std::string_view name_of(Origin origin) {
  switch (origin) {
    case Origin::kVariable: return "a template variable";
    case Origin::kTool: return "a tool's definition";
    case Origin::kRole: return "a role";
    case Origin::kToolCall: return "a tool call";
    case Origin::kSystem: return "the system's message";
    case Origin::kUser: return "the user's message";
    case Origin::kAssistant: return "the assistant's message";
    case Origin::kToolAnswer: return "the tool's message";
    default: return "a message";
  }
}

// Calls `visit` for each longest range of bytes that have one origin.
void for_each_run(const jinja::Traced& prompt, const auto& visit) {
  for (size_t begin = 0, end = 0; begin < prompt.origins.size(); begin = end) {
    while (end < prompt.origins.size() && prompt.origins[end] == prompt.origins[begin]) ++end;
    visit(prompt.origins[begin], begin, end);
  }
}

}  // namespace

ChatFormat::ChatFormat(JsonValue format, const TokenizerParts& tokenizer,
                       std::span<const Token> stop_tokens)
    : template_(format), tokenizer_(tokenizer) {
  const TurnSamples samples(template_);
  find_markers(template_.strings() + samples.written, stop_tokens);
  find_end_of_turn(samples);
  find_delimiters(samples);
}

// Not every tokenizer flags its template's markers as special.
void ChatFormat::find_markers(std::string_view written, std::span<const Token> stop_tokens) {
  for (const auto& [token, added] : tokenizer_.added) {
    const std::string& spelling = added.spelling;
    if (added.is_special) {
      markers_.insert(token);
      continue;
    }
    const bool is_used = written.find(spelling) != std::string_view::npos ||
                         std::ranges::count(stop_tokens, token) > 0;
    if (is_used && !is_ordinary(spelling)) markers_.insert(token);
    // These appear in a reply's text and start no turn, so in the history they stay single tokens.
    if (spelling == "<think>" || spelling == "</think>") reply_tags_.push_back(spelling);
  }
}

void ChatFormat::find_end_of_turn(const TurnSamples& samples) {
  const std::string& to_user = samples.start_of_user_turn;
  end_token_ = first_marker(samples.closing);
  if (!end_token_) end_token_ = first_marker(to_user);
  // The space that ends it may come in one token with the next word, or not at all.
  if (!end_token_ && !TurnDelimiter(to_user).core().empty())
    end_text_ = to_user.substr(0, to_user.find_last_not_of(" \n") + 1);
}

void ChatFormat::find_delimiters(const TurnSamples& samples) {
  const auto plain_ones = [&](std::span<const std::string> texts) {
    std::vector<TurnDelimiter> delimiters;
    for (const std::string& text : texts) {
      if (!first_marker(text)) delimiters.emplace_back(text);
    }
    return delimiters;
  };
  if (!first_marker(samples.start_of_user_turn)) to_user_ = plain_ones({&samples.to_user, 1});
  around_tools_ = plain_ones(samples.around_tools);
  other_delimiters_ = plain_ones(samples.others);
}

std::optional<Token> ChatFormat::first_marker(std::string_view text) const {
  for (const Token token : tokenizer_.encode({text, true}, {})) {
    if (markers_.contains(token)) return token;
  }
  return std::nullopt;
}

void ChatFormat::refuse_delimiters(const jinja::Traced& prompt, bool has_tools) const {
  // The delimiters are the template's, and so is the time that a search for them can take.
  jinja::Budget budget(jinja::kMaxSteps);
  for_each_run(prompt, [&](Origin origin, size_t begin, size_t end) {
    if (origin == Origin::kTemplate) return;
    const bool is_reply = origin == Origin::kAssistant || origin == Origin::kToolCall;
    const auto refuse = [&](const std::vector<TurnDelimiter>& delimiters) {
      for (const TurnDelimiter& delimiter : delimiters) {
        if (!delimiter.is_spelled(prompt.bytes, begin, end, is_reply)) continue;
        fail(
            "{} has {}, which this model's chat template puts between two turns, so the model "
            "would read a new turn there; change it, or give a plain prompt",
            name_of(origin), json_string(delimiter.core()));
      }
    };
    refuse(to_user_);
    // A reply may hold any delimiter but the one that ends it, and must be accepted as history.
    if (is_reply) return;
    refuse(other_delimiters_);
    if (has_tools) refuse(around_tools_);
  });
}

MarkedText ChatFormat::marked(const jinja::Traced& prompt) const {
  MarkedText text;
  for_each_run(prompt, [&](Origin origin, size_t begin, size_t end) {
    std::string_view rest = std::string_view(prompt.bytes).substr(begin, end - begin);
    while (origin == Origin::kAssistant && !reply_tags_.empty() && !rest.empty()) {
      const auto tag = std::ranges::find_if(
          reply_tags_, [&](const std::string& each) { return rest.starts_with(each); });
      const bool is_tag = tag != reply_tags_.end();
      const std::string_view part = rest.substr(0, is_tag ? tag->size() : rest.find('<', 1));
      text.append(part, is_tag);
      rest.remove_prefix(part.size());
    }
    text.append(rest, origin == Origin::kTemplate);
  });
  return text;
}

std::vector<Token> ChatFormat::encode(std::span<const Message> messages, std::string_view tools,
                                      std::string_view variables) const {
  const jinja::Traced prompt = template_.render({messages, tools, variables});
  const auto is_answer = [](const Message& message) { return message.role == "tool"; };
  refuse_delimiters(prompt, !tools.empty() || std::ranges::any_of(messages, is_answer));
  return tokenizer_.encode(marked(prompt), markers_);
}

}  // namespace rushlight::tasks
