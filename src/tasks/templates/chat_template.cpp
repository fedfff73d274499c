#include "tasks/templates/chat_template.h"

#include <algorithm>
#include <array>
#include <map>

#include "support/error.h"
#include "support/utf8.h"
#include "tasks/templates/affix_format.h"
#include "tasks/templates/evaluator.h"

namespace rushlight::tasks {
namespace {

using jinja::Origin;
using jinja::Value;
using jinja::Values;

constexpr std::string_view kPlace = "the chat template";
// transformers puts this after a reply's start, and cuts the text where it comes out.
constexpr std::string_view kContinuation = "CONTINUE_FINAL_MESSAGE_TAG ";

void add(Values& members, std::string_view name, Value value) {
  members.push_back(Value::of_string(name));
  members.push_back(std::move(value));
}

Value checked_text(std::string_view text, Origin origin, std::string_view what) {
  require_utf8(text, what);
  return with_context(what, [&] { return Value::of_string(text, origin); });
}

Value parsed(std::string_view json, Value::Kind kind, Origin origin, std::string_view what) {
  return with_context(what, [&] {
    Value value = Value::of_json(JsonDocument(json).root(), origin);
    if (!value.is(kind)) value.reject(kind == Value::Kind::kList ? "an array" : "an object");
    return value;
  });
}

Origin origin_for(std::string_view role) {
  if (role == "system") return Origin::kSystem;
  if (role == "user") return Origin::kUser;
  if (role == "assistant") return Origin::kAssistant;
  return role == "tool" ? Origin::kToolAnswer : Origin::kOtherRole;
}

Value value_of_call(const ToolCall& call) {
  Values function;
  add(function, "name", checked_text(call.name, Origin::kToolCall, "a tool call's name"));
  add(function, "arguments",
      parsed(call.arguments.empty() ? std::string_view("{}") : call.arguments, Value::Kind::kDict,
             Origin::kToolCall, "a tool call's arguments"));
  Values members;
  if (!call.id.empty())
    add(members, "id", checked_text(call.id, Origin::kToolCall, "a tool call's id"));
  add(members, "type", Value::of_string("function"));
  add(members, "function", Value::of_members(function));
  return Value::of_members(members);
}

// Finds the tool that each answer is from: by the call's id, or else by their order.
class CallsMade {
 public:
  void note(std::span<const ToolCall> calls) {
    unanswered_.clear();
    for (const ToolCall& call : calls) {
      unanswered_.push_back(Value::of_string(call.name, Origin::kToolCall));
      by_id_[call.id] = unanswered_.back();
    }
    std::ranges::reverse(unanswered_);
  }

  // Undefined if it answers no call.
  Value tool_of(const Message& answer) {
    Value next;
    if (!unanswered_.empty()) {
      next = std::move(unanswered_.back());
      unanswered_.pop_back();
    }
    return answer.tool_call_id.empty() ? next : by_id_[answer.tool_call_id];
  }

 private:
  std::map<std::string_view, Value> by_id_;
  Values unanswered_;  // The next is last.
};

Value value_of_message(const Message& message, std::string_view ending, CallsMade& calls) {
  const bool is_known = std::ranges::count(known_roles(), message.role) > 0;
  Values members;
  add(members, "role",
      checked_text(message.role, is_known ? Origin::kTemplate : Origin::kRole, "a role"));
  add(members, "content",
      checked_text(message.content + std::string(ending), origin_for(message.role),
                   is_known ? fmt::format("the {}'s message", message.role) : "a message"));
  if (!message.tool_calls.empty()) {
    Values listed;
    for (const ToolCall& call : message.tool_calls) listed.push_back(value_of_call(call));
    add(members, "tool_calls", Value::of_items(std::move(listed)));
    calls.note(message.tool_calls);
  }
  if (!message.tool_call_id.empty()) {
    add(members, "tool_call_id",
        checked_text(message.tool_call_id, Origin::kToolCall, "a tool call's id"));
  }
  const Value tool = message.role == "tool" ? calls.tool_of(message) : Value();
  if (tool.is_defined()) add(members, "name", tool);
  return Value::of_members(members);
}

Value value_of_messages(std::span<const Message> messages, bool continues) {
  CallsMade calls;
  Values listed;
  for (const Message& message : messages) {
    const bool is_continued = continues && &message == &messages.back();
    listed.push_back(value_of_message(message, is_continued ? kContinuation : "", calls));
  }
  return Value::of_items(std::move(listed));
}

void cut_at_continuation(jinja::Traced& prompt, std::string_view start) {
  jinja::Budget budget(jinja::kMaxSteps);
  const std::string_view text = prompt.bytes;
  const auto [first, last] = jinja::stripped(start, jinja::Sides::kBoth);
  size_t end = jinja::find_last_in(text, kContinuation.substr(0, kContinuation.size() - 1));
  if (end == std::string_view::npos ||
      jinja::find_in(text, start.substr(first, last - first)) == std::string_view::npos)
    fail("it leaves out some of the assistant's last message, so that cannot be continued");
  if (!text.substr(end).starts_with(kContinuation))
    end = jinja::stripped(text.substr(0, end), jinja::Sides::kRight).end;
  prompt.bytes.resize(end);
  prompt.origins.resize(end);
}

}  // namespace

std::span<const std::string_view> known_roles() {
  static constexpr std::array<std::string_view, 9> kRoles = {
      "system", "developer", "user",    "assistant",  "model",
      "tool",   "function",  "ipython", "observation"};
  return kRoles;
}

ChatTemplate::ChatTemplate(JsonValue format) {
  if (const std::optional<JsonValue> problem = format.find("problem"))
    fail("cannot chat with this model: {}. Give it a plain prompt", problem->string());
  with_context(kPlace, [&] {
    const std::optional<JsonValue> templates = format.find("templates");
    if (!templates) {
      default_ = jinja::tree_of(JsonDocument(tree_for_affixes(format)).root());
      return;
    }
    default_ = jinja::tree_of((*templates)["default"]);
    if (const std::optional<JsonValue> tree = templates->find("tool_use"))
      tool_use_ = jinja::tree_of(*tree);
    for (const JsonValue token : format["special_tokens"])
      add(special_tokens_, token.key(), Value::of_json(token, Origin::kTemplate));
  });
}

Value ChatTemplate::variables_for(const Request& request, bool continues) const {
  Values members = special_tokens_;
  add(members, "documents", Value::none());
  if (!request.variables.empty()) {
    const Value given =
        parsed(request.variables, Value::Kind::kDict, Origin::kVariable, "template_variables");
    for (const std::string_view name : {"messages", "tools", "add_generation_prompt"}) {
      if (given.find(name) != nullptr) fail("template_variables: '{}' cannot be set", name);
    }
    for (size_t i = 0; i < given.length(); ++i)
      members.insert(members.end(), {given.items()[i], given.values()[i]});
  }
  add(members, "messages", value_of_messages(request.messages, continues));
  add(members, "tools",
      request.tools.empty() ? Value::none()
                            : parsed(request.tools, Value::Kind::kList, Origin::kTool, "tools"));
  add(members, "add_generation_prompt", Value::of_boolean(request.awaits_reply && !continues));
  return Value::of_members(members);
}

jinja::Traced ChatTemplate::render(const Request& request) const {
  if (request.messages.empty()) fail("expected at least one message");
  const Message& last = request.messages.back();
  const bool continues = request.awaits_reply && last.role == "assistant";
  if (continues && !last.tool_calls.empty())
    fail("the last message has tool calls; expected their answers after it");
  const Value variables = variables_for(request, continues);
  const jinja::Node& tree = tool_use_ && !request.tools.empty() ? *tool_use_ : default_;
  return with_context(kPlace, [&] {
    jinja::Traced prompt = jinja::render(tree, variables, request.max_steps);
    if (continues) cut_at_continuation(prompt, last.content);
    return prompt;
  });
}

std::string ChatTemplate::strings() const {
  std::string text;
  jinja::list_strings(default_, text);
  if (tool_use_) jinja::list_strings(*tool_use_, text);
  for (size_t i = 1; i < special_tokens_.size(); i += 2)
    jinja::list_strings({.constant = special_tokens_[i]}, text);
  return text;
}

std::set<std::string> ChatTemplate::unsupported() const {
  std::set<std::string> constructs;
  jinja::list_unsupported(default_, constructs);
  if (tool_use_) jinja::list_unsupported(*tool_use_, constructs);
  return constructs;
}

}  // namespace rushlight::tasks
