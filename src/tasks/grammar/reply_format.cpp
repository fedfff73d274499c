#include "tasks/grammar/reply_format.h"

#include <algorithm>
#include <random>
#include <utility>

#include "support/error.h"
#include "tasks/grammar/calls.h"
#include "tasks/grammar/matcher.h"
#include "tasks/grammar/regular.h"

namespace rushlight::tasks {
namespace {

constexpr std::string_view kBlanks = " \n";
constexpr int64_t kStepsToReadByte = 1'000'000;

// None if the option is not set.
std::optional<JsonValue> parse_option(std::string_view name, std::string_view text,
                                      std::optional<JsonDocument>& document) {
  if (text.empty()) return std::nullopt;
  if (text.size() > kMaxSchemaBytes)
    fail("{}: expected at most {} bytes, found {}", name, kMaxSchemaBytes, text.size());
  return with_context(name, [&] { return document.emplace(text).root(); });
}

std::optional<JsonValue> parse_tools(std::string_view text, std::optional<JsonDocument>& document) {
  const std::optional<JsonValue> tools = parse_option("tools", text, document);
  if (tools && tools->kind() != JsonValue::Kind::kArray) fail("tools: expected an array");
  return tools && tools->size() > 0 ? tools : std::nullopt;
}

}  // namespace

// What the replies of one model share.
struct ModelTokens {
  const TokenizerParts& tokenizer;
  std::optional<JsonValue> tool_settings;
  std::optional<Vocabulary> vocabulary;  // From the first mask on, which tells its size.

  CallForm call_form() const {
    return with_context("the file's \"tools\"", [&] { return CallForm(tool_settings, tokenizer); });
  }
};

namespace {

class ConstrainedReply final : public ReplyFormat {
 public:
  ConstrainedReply(ModelTokens& tokens, const GenerateOptions& options,
                   std::span<const Token> stop_tokens, bool starts_text,
                   std::span<const Token> prompt);

  bool is_constrained() const { return calls_ || value_ != kNothing; }

  void mask(std::span<float> logits, int64_t tokens_left) override {
    if (!tokens_.vocabulary)
      tokens_.vocabulary.emplace(tokens_.tokenizer.spellings, logits.size(),
                                 tokens_.call_form().markers);
    if (tokens_.vocabulary->bytes.size() != logits.size())
      fail("expected {} logits, found {}", tokens_.vocabulary->bytes.size(), logits.size());
    if (!matcher_)
      matcher_.emplace(grammar_, start_, *tokens_.vocabulary, stop_tokens_, starts_text_);
    matcher_->mask(logits, tokens_left);
  }

  std::string accept(Token token, std::string_view text) override;
  bool was_steered() const override { return matcher_ && matcher_->was_steered(); }
  std::string finish(std::vector<ToolCall>& calls) override;

 private:
  // Where the reply is: a call may come later, or only now, or has begun, or cannot come.
  enum class Place : uint8_t { kBeforeCalls, kAtStart, kInCalls, kInText };

  void compose(std::string_view choice);
  std::string release(size_t count);

  ModelTokens& tokens_;
  std::vector<Token> stop_tokens_;
  bool starts_text_;
  std::vector<uint32_t> id_seed_;

  std::optional<JsonDocument> schema_document_;
  std::optional<JsonDocument> tools_document_;
  Grammar grammar_;
  std::optional<Calls> calls_;
  Expr value_ = kNothing;
  Expr start_ = kNothing;
  std::optional<Matcher> matcher_;

  Place place_ = Place::kInText;
  bool has_text_ = false;
  std::string held_;  // With marker bytes.
};

ConstrainedReply::ConstrainedReply(ModelTokens& tokens, const GenerateOptions& options,
                                   std::span<const Token> stop_tokens, bool starts_text,
                                   std::span<const Token> prompt)
    : tokens_(tokens),
      stop_tokens_(stop_tokens.begin(), stop_tokens.end()),
      starts_text_(starts_text),
      id_seed_(prompt.begin(), prompt.end()) {
  const std::string& choice = options.tool_choice;
  SchemaReader reader;
  JsonGrammar json(grammar_);
  if (const auto schema = parse_option("json_schema", options.json_schema, schema_document_)) {
    with_context("json_schema", [&] {
      value_ = json.value({&reader.read(*schema)});
      json.finish();
    });
  }
  if (const std::optional<JsonValue> tools = parse_tools(options.tools, tools_document_)) {
    CallForm form = tokens.call_form();
    form.cut_at_stop_tokens(stop_tokens);
    with_context("tools", [&] {
      calls_.emplace(std::move(form), *tools, choice, grammar_, json, reader);
      json.finish();
    });
  }
  if (choice != "auto" && choice != "none" && (!calls_ || calls_->after_trigger() == kNothing))
    fail("tool_choice: found {}, and no such tool to call", in_quotes(choice));
  if (!is_constrained()) return;
  if (stop_tokens.empty()) fail("a schema or tools need a model that has a stop token");
  compose(choice);
  grammar_.close();
  if (value_ != kNothing && grammar_.shortest(value_) == kUnbounded)
    fail("json_schema: found no value that fits it");
  if (calls_) calls_->require_callable();
}

void ConstrainedReply::compose(std::string_view choice) {
  // Many vocabularies start a word with its space.
  const Expr value = grammar_.sequence(grammar_.optional(grammar_.literal(" ")), value_);
  start_ = value;
  if (!calls_) return;
  const CallForm& form = calls_->form();
  const Expr any = grammar_.any_bytes();
  const Expr blank = grammar_.choice({grammar_.literal(" "), grammar_.literal("\n")});
  const Expr trigger = grammar_.literal(form.trigger);
  const Expr calls =
      grammar_.sequence({grammar_.repeat(blank, 0, 2), trigger, calls_->after_trigger()});
  place_ = Place::kAtStart;
  if (choice != "auto" && choice != "none") {
    start_ = calls;
  } else if (value_ != kNothing) {
    start_ = grammar_.choice({value, calls});
  } else if (!form.may_follow_text()) {
    const Expr opening = grammar_.sequence({grammar_.repeat(blank), trigger, any});
    start_ = grammar_.choice({subtract(grammar_, any, opening), calls});
  } else {
    const Expr text = subtract(grammar_, any, grammar_.sequence({any, trigger, any}));
    const Expr call_after_text =
        grammar_.sequence(delimited(grammar_, any, form.trigger), calls_->after_trigger());
    start_ = grammar_.choice({text, call_after_text});
    place_ = Place::kBeforeCalls;
  }
}

std::string ConstrainedReply::release(size_t count) {
  std::string text = held_.substr(0, count);
  held_.erase(0, count);
  std::erase_if(text, is_marker_byte);
  return text;
}

std::string ConstrainedReply::accept(Token token, std::string_view text) {
  matcher_.value().accept(token);
  const std::string& bytes = tokens_.vocabulary->bytes[token];
  // A decoder may strip the spaces before the first text, but after a marker they are the call's.
  if (!has_text_ && !held_.empty())
    held_.append(leading_spaces(bytes) - std::min(leading_spaces(bytes), leading_spaces(text)),
                 ' ');
  has_text_ |= !text.empty();
  held_ += text;
  if (text.empty() && bytes.size() == 1 && is_marker_byte(bytes[0])) held_ += bytes;
  if (place_ == Place::kAtStart) {
    const std::string_view trigger = calls_->form().trigger;
    const size_t first = std::min(held_.find_first_not_of(kBlanks), held_.size());
    const std::string_view start = std::string_view(held_).substr(first, trigger.size());
    // A value may start as a call does, so what has the trigger is held until `finish`.
    if (!trigger.starts_with(start)) place_ = Place::kInText;
  }
  if (place_ == Place::kInText) return release(held_.size());
  if (place_ != Place::kBeforeCalls) return {};

  const std::string_view trigger = calls_->form().trigger;
  size_t at = held_.find(trigger);
  if (at != std::string::npos) {
    place_ = Place::kInCalls;
  } else {
    at = held_.size() - std::min(held_.size(), trigger.size());
    while (!trigger.starts_with(std::string_view(held_).substr(at))) ++at;
  }
  // The blanks before a call belong to it.
  return release(std::string_view(held_).substr(0, at).find_last_not_of(kBlanks) + 1);
}

std::string ConstrainedReply::finish(std::vector<ToolCall>& calls) {
  const size_t at = calls_ ? held_.find(calls_->form().trigger) : std::string::npos;
  if (at == std::string::npos) return release(held_.size());
  const std::string_view text = std::string_view(held_).substr(at + calls_->form().trigger.size());
  grammar_.allow_steps(kStepsToReadByte * std::ssize(held_));
  std::vector<ToolCall> found = calls_->read(text);
  if (found.empty() && value_ != kNothing &&
      grammar_.after(value_, std::string_view(held_).substr(at)) != kNothing)
    return release(held_.size());

  // The standard fixes what this engine gives. Some templates demand nine letters or digits.
  constexpr std::string_view kIdCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  for (const char byte : text) id_seed_.push_back(static_cast<uint8_t>(byte));
  std::seed_seq seed(id_seed_.begin(), id_seed_.end());
  std::mt19937_64 random(seed);
  for (ToolCall& call : found) {
    while (call.id.size() < 9) call.id += kIdCharacters[random() % kIdCharacters.size()];
    calls.push_back(std::move(call));
  }
  held_.clear();
  return {};
}

}  // namespace

struct ReplyFormats::Parts : ModelTokens {};

ReplyFormats::ReplyFormats(const TokenizerParts& tokenizer, std::optional<JsonValue> tools)
    : parts_(std::make_unique<Parts>(Parts{{tokenizer, tools}})) {}
ReplyFormats::~ReplyFormats() = default;

Conversation ReplyFormats::conversation_for(std::span<const Message> messages,
                                            const GenerateOptions& options) const {
  std::optional<JsonDocument> document;
  std::optional<JsonValue> tools = parse_tools(options.tools, document);
  // A model that is shown tools tries to call them.
  if (options.tool_choice == "none") tools.reset();
  const CallForm form = parts_->call_form();
  if (!form.is_plain) return {{messages.begin(), messages.end()}, tools ? options.tools : ""};
  return {with_context("tools", [&] { return plain_messages(messages, tools, form); }), ""};
}

std::unique_ptr<ReplyFormat> ReplyFormats::start(const GenerateOptions& options,
                                                 std::span<const Token> stop_tokens,
                                                 bool starts_text, std::span<const Token> prompt) {
  if (options.json_schema.empty() && options.tools.empty() && options.tool_choice == "auto")
    return nullptr;
  auto reply =
      std::make_unique<ConstrainedReply>(*parts_, options, stop_tokens, starts_text, prompt);
  if (!reply->is_constrained()) return nullptr;
  return reply;
}

}  // namespace rushlight::tasks
