#include "tasks/templates/turn_samples.h"

#include <algorithm>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

// Real templates take a few thousand steps and bytes for a sample.
constexpr size_t kMaxSampleSteps = jinja::kMaxSteps / 20;
constexpr size_t kMaxSampleBytes = size_t{64} << 10;

constexpr std::string_view kSampleTools = R"([{"type": "function", "function": {
    "name": "f", "description": "d", "parameters": {"type": "object", "required": ["p"],
    "properties": {"p": {"type": "string", "description": "d"}}}}}])";

// The template's own text between two pieces that it was given. After the last, `after` is
// kTemplate.
struct Gap {
  jinja::Origin before;
  jinja::Origin after;
  std::string text;
};

std::vector<Message> messages_from(std::initializer_list<std::string_view> roles) {
  std::vector<Message> messages;
  for (const std::string_view role : roles) messages.push_back({std::string(role), "Hello"});
  return messages;
}

std::vector<Gap> gaps_in(const ChatTemplate& chat_template, ChatTemplate::Request request,
                         std::string& written) {
  request.max_steps = kMaxSampleSteps;
  jinja::Traced prompt;
  try {
    prompt = chat_template.render(request);
  } catch (const Error&) {
    return {};  // A template need not take every role, nor every order.
  }
  if (prompt.bytes.size() > kMaxSampleBytes) return {};
  written.append(prompt.bytes).append("\n");
  constexpr jinja::Origin kOwn = jinja::Origin::kTemplate;
  std::vector<Gap> gaps = {{kOwn, kOwn, ""}};
  for (size_t at = 0; at < prompt.bytes.size(); ++at) {
    const jinja::Origin origin = prompt.origins[at];
    if (origin == kOwn) {
      gaps.back().text += prompt.bytes[at];
    } else if (at == 0 || origin != prompt.origins[at - 1]) {
      gaps.back().after = origin;
      gaps.push_back({origin, kOwn, ""});
    }
  }
  return gaps;
}

// What the texts between two roles have in common.
struct Shared {
  std::string start;
  std::string end;

  const std::string& longer() const { return start.size() > end.size() ? start : end; }
};

Shared shared_between(const std::vector<Gap>& gaps, jinja::Origin before, jinja::Origin after) {
  std::optional<Shared> shared;
  for (const Gap& gap : gaps) {
    if (gap.before != before || gap.after != after) continue;
    if (!shared) shared = {gap.text, gap.text};
    const std::string& text = gap.text;
    size_t head = std::ranges::mismatch(text, shared->start).in1 - text.begin();
    while (head < text.size() && !jinja::starts_character(text[head])) --head;
    size_t tail =
        text.rend() -
        std::mismatch(text.rbegin(), text.rend(), shared->end.rbegin(), shared->end.rend()).first;
    while (tail < text.size() && !jinja::starts_character(text[tail])) ++tail;
    shared = {text.substr(0, head), text.substr(tail)};
  }
  return shared.value_or(Shared());
}

}  // namespace

TurnSamples::TurnSamples(const ChatTemplate& chat_template) {
  using enum jinja::Origin;
  const auto sample = [&](const std::vector<Message>& messages, std::string_view tools = {}) {
    return gaps_in(chat_template, {.messages = messages, .tools = tools}, written);
  };
  const std::vector<Message> one_turn = messages_from({"user", "assistant"});
  closing =
      shared_between(gaps_in(chat_template, {.messages = one_turn, .awaits_reply = false}, written),
                     kAssistant, kTemplate)
          .start;

  const std::vector<Gap> turns =
      sample(messages_from({"user", "assistant", "user", "assistant", "user"}));
  const Shared user_turn = shared_between(turns, kAssistant, kUser);
  start_of_user_turn = user_turn.start;
  to_user = user_turn.longer();
  others = {shared_between(turns, kUser, kAssistant).longer(),
            shared_between(turns, kUser, kTemplate).longer(),
            shared_between(sample(messages_from({"system", "user"})), kSystem, kUser).longer()};

  std::vector<Message> with_call =
      messages_from({"user", "assistant", "tool", "assistant", "user"});
  const std::vector<Gap> bare = sample(with_call);
  with_call[1].tool_calls = {{"call00001", "f", R"({"p": "v"})"}};
  with_call[2].tool_call_id = "call00001";
  const std::vector<Gap> called = sample(with_call, kSampleTools);
  around_tools = {shared_between(bare, kAssistant, kToolAnswer).longer(),
                  shared_between(bare, kToolAnswer, kAssistant).longer(),
                  shared_between(called, kToolAnswer, kAssistant).longer()};

  for (const std::string_view role : known_roles()) sample(messages_from({role, "user"}));
}

}  // namespace rushlight::tasks
