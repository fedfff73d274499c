// The tokenizer and the generator in C.
#include "rushlight/generator.h"
#include "tasks/c_api/handle.h"

namespace rushlight::tasks {
namespace {

static_assert(RUSHLIGHT_ENDED_BY_CALLBACK == static_cast<int>(Generation::Ending::kCancelled));

struct Tokenizing : TaskState {
  static constexpr std::string_view kName = "a tokenizer or a generator";

  explicit Tokenizing(Tokenizer own) : tokenizer(std::move(own)) {}
  explicit Tokenizing(const Model& model)
      : tokenizer(value_of(model.program().attachment("tokenizer.json"))) {}

  Tokenizer tokenizer;
  std::vector<Token> tokens;
  std::string text;
};

struct Generating final : Tokenizing {
  static constexpr std::string_view kName = "a generator";

  explicit Generating(Generator own) : Tokenizing(own.tokenizer()), generator(std::move(own)) {}
  explicit Generating(Model model) : Generating(Generator(std::move(model))) {}

  void keep(Generation generated, const rushlight_generation** place) {
    latest = std::move(generated);
    calls.clear();
    for (const ToolCall& call : latest.tool_calls)
      calls.push_back({call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
    view = {.text = latest.text.c_str(),
            .text_size = latest.text.size(),
            .tokens = latest.tokens.data(),
            .token_count = latest.tokens.size(),
            .tool_calls = calls.data(),
            .tool_call_count = calls.size(),
            .ending = static_cast<rushlight_ending>(latest.ending),
            .prompt_tokens = latest.prompt_tokens};
    if (place != nullptr) *place = &view;
  }

  Generator generator;
  Generation latest;
  std::vector<rushlight_tool_call> calls;
  rushlight_generation view = {};
};

template <class T>
std::optional<T> if_given(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

GenerateOptions generate_options(const rushlight_generate_options* callers) {
  const rushlight_generate_options c = options_from(callers);
  GenerateOptions options = {.max_tokens = if_given(c.max_tokens),
                             .temperature = if_given(c.temperature),
                             .top_k = if_given(c.top_k),
                             .top_p = if_given(c.top_p),
                             .repetition_penalty = if_given(c.repetition_penalty),
                             .seed = if_given(c.seed),
                             .ignores_stop_tokens = c.ignore_stop_tokens != 0,
                             .speculates = c.no_speculation == 0,
                             .min_p = if_given(c.min_p),
                             .no_repeat_ngram_size = if_given(c.no_repeat_ngram_size),
                             .json_schema = text_or_empty(c.json_schema),
                             .tools = text_or_empty(c.tools),
                             .template_variables = text_or_empty(c.template_variables)};
  if (c.tool_choice != nullptr) options.tool_choice = c.tool_choice;
  for (const char* text : given(c.stop, c.stop_count, "the stop texts"))
    options.stop.emplace_back(given(text, "a stop text"));
  if (c.on_text != nullptr) {
    options.on_text = [c](std::string_view text) {
      return c.on_text(c.context, std::string(text).c_str(), text.size()) != 0;
    };
  }
  return options;
}

Message message_of(const rushlight_message& c) {
  Message message = {
      given(c.role, "a role"), text_or_empty(c.content), {}, text_or_empty(c.tool_call_id)};
  for (const rushlight_tool_call& call : given(c.tool_calls, c.tool_call_count, "the tool calls")) {
    message.tool_calls.push_back({text_or_empty(call.id), given(call.name, "a tool's name"),
                                  given(call.arguments, "a tool's arguments")});
  }
  return message;
}

}  // namespace
}  // namespace rushlight::tasks

using namespace rushlight::tasks;

rushlight_status rushlight_make_tokenizer(rushlight_model* model, rushlight_task** task) {
  return make_task<Tokenizing>(model, task);
}

rushlight_status rushlight_make_generator(rushlight_model* model, rushlight_task** task) {
  return make_task<Generating>(model, task);
}

rushlight_status rushlight_tokenize(rushlight_task* task, const char* text,
                                    int32_t adds_special_tokens, const int64_t** tokens,
                                    size_t* count) {
  return call_task<Tokenizing>(task, [&](Tokenizing& state) {
    state.tokens = state.tokenizer.encode(given(text, "a text"), adds_special_tokens != 0);
    *given(tokens, "a place for the tokens") = state.tokens.data();
    *given(count, "a place for their count") = state.tokens.size();
  });
}

rushlight_status rushlight_detokenize(rushlight_task* task, const int64_t* tokens, size_t count,
                                      const char** text) {
  return call_task<Tokenizing>(task, [&](Tokenizing& state) {
    state.text = state.tokenizer.decode(given(tokens, count, "the tokens"));
    *given(text, "a place for the text") = state.text.c_str();
  });
}

rushlight_status rushlight_generate(rushlight_task* generator, const char* prompt,
                                    const rushlight_generate_options* options,
                                    const rushlight_generation** result) {
  return call_task<Generating>(generator, [&](Generating& state) {
    state.keep(state.generator.generate(given(prompt, "a prompt"), generate_options(options)),
               result);
  });
}

rushlight_status rushlight_chat(rushlight_task* generator, const rushlight_message* messages,
                                size_t count, const rushlight_generate_options* options,
                                const rushlight_generation** result) {
  return call_task<Generating>(generator, [&](Generating& state) {
    std::vector<rushlight::Message> own;
    for (const rushlight_message& message : given(messages, count, "the messages"))
      own.push_back(message_of(message));
    state.keep(state.generator.chat(own, generate_options(options)), result);
  });
}
