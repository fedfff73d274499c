#include "server/generation_request.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "server/api_error.h"
#include "server/parameters.h"

namespace rushlight::server {
namespace {

constexpr size_t kMaxPrompts = 64;
constexpr size_t kMaxStopTexts = 64;
constexpr int64_t kDefaultCompletionTokens = 16;  // As at OpenAI.

bool is_string(JsonValue value) { return value.kind() == JsonValue::Kind::kString; }
bool is_array(JsonValue value) { return value.kind() == JsonValue::Kind::kArray; }

GenerateOptions read_options(Parameters& body) {
  GenerateOptions options;
  options.max_tokens = body.find<int64_t>("max_tokens");
  options.temperature = body.find<double>("temperature");
  options.top_k = body.find<int64_t>("top_k");
  options.top_p = body.find<double>("top_p");
  options.min_p = body.find<double>("min_p");
  options.repetition_penalty = body.find<double>("repetition_penalty");
  options.no_repeat_ngram_size = body.find<int64_t>("no_repeat_ngram_size");
  options.seed = body.find<int64_t>("seed");
  options.ignores_stop_tokens = body.find<bool>("ignore_eos").value_or(false);
  const std::optional<JsonValue> stop = body.find("stop");
  if (!stop || (is_array(*stop) && stop->size() == 0)) return options;
  for (const JsonValue text : one_or_more(*stop, kMaxStopTexts)) {
    if (!is_string(text)) refuse("stop", "expected a string or an array of strings");
    options.stop.emplace_back(text.string());
  }
  return options;
}

GenerationRequest read_common(Parameters& body) {
  GenerationRequest request = {.model = std::string(body.get<std::string_view>("model")),
                               .options = read_options(body),
                               .streams = body.find<bool>("stream").value_or(false)};
  if (std::optional<Parameters> stream = body.find<Parameters>("stream_options")) {
    request.streams_usage = stream->find<bool>("include_usage").value_or(false);
    stream->ignore({"include_obfuscation"});
    stream->refuse_the_rest();
  }
  body.allow_only("n", "1");
  body.allow_only("frequency_penalty", "0");
  body.allow_only("presence_penalty", "0");
  body.allow_only("logit_bias", "{}");
  body.allow_only("logprobs", "false");
  body.ignore({"user"});
  return request;
}

// The function of a tool, of a call or of a choice.
Parameters function_of(Parameters& tool) {
  tool.allow_only("type", R"("function")");
  return tool.get<Parameters>("function");
}

std::string read_content(Parameters& message, bool is_optional) {
  const std::optional<JsonValue> content =
      is_optional ? message.find("content") : message.get("content");
  if (!content) return {};
  if (is_string(*content)) return std::string(content->string());
  if (!is_array(*content)) message.reject("content", "expected a string or an array of parts");
  std::string text;
  const char* separator = "";
  message.for_each("content", [&](Parameters& part) {
    if (const auto type = part.get<std::string_view>("type"); type != "text")
      part.reject("type", fmt::format("only text is supported, found '{}'", type));
    text.append(std::exchange(separator, "\n")).append(part.get<std::string_view>("text"));
  });
  return text;
}

ToolCall read_call(Parameters& call) {
  Parameters function = function_of(call);
  call.ignore({"index"});
  return {std::string(call.get<std::string_view>("id")),
          std::string(function.get<std::string_view>("name")),
          std::string(function.get<std::string_view>("arguments"))};
}

Message read_message(Parameters& fields) {
  const auto role = fields.get<std::string_view>("role");
  Message message = {.role = std::string(role == "developer" ? "system" : role)};
  if (role == "assistant") {
    fields.for_each("tool_calls",
                    [&](Parameters& call) { message.tool_calls.push_back(read_call(call)); });
    // Clients send a reply back as they got it, or with what they have parsed of it.
    fields.ignore({"annotations", "parsed"});
  } else if (role == "tool") {
    message.tool_call_id = fields.get<std::string_view>("tool_call_id");
    fields.ignore({"name"});  // The call has it.
  } else if (message.role != "system" && role != "user") {
    fields.reject("role", "expected system, developer, user, assistant or tool");
  }
  message.content = read_content(fields, role == "assistant");
  return message;
}

std::string read_schema(Parameters format) {
  const auto type = format.get<std::string_view>("type");
  std::string schema;
  if (type == "json_object") {
    schema = R"({"type": "object"})";
  } else if (type == "json_schema") {
    auto wrapper = format.get<Parameters>("json_schema");
    schema = wrapper.get("schema").dump();
    // The reply is always held to the schema, which the model is never shown.
    wrapper.ignore({"name", "description", "strict"});
    wrapper.refuse_the_rest();
  } else if (type != "text") {
    format.reject("type", "expected text, json_object or json_schema");
  }
  format.refuse_the_rest();
  return schema;
}

std::string read_tool_choice(Parameters& body) {
  const auto is_mode = [](std::string_view word) {
    return word == "auto" || word == "none" || word == "required";
  };
  const std::optional<JsonValue> choice = body.find("tool_choice");
  if (!choice) return "auto";
  if (is_string(*choice)) {
    if (!is_mode(choice->string()))
      refuse("tool_choice", "expected auto, none, required or a function");
    return std::string(choice->string());
  }
  auto named = body.get<Parameters>("tool_choice");
  const auto name = function_of(named).get<std::string_view>("name");
  if (is_mode(name)) refuse("tool_choice", fmt::format("a tool named '{}' cannot be chosen", name));
  return std::string(name);
}

Prompt read_prompt(JsonValue value) {
  if (is_string(value)) return std::string(value.string());
  constexpr std::string_view kExpected =
      "expected a string, an array of tokens, or several of those";
  if (!is_array(value)) refuse("prompt", kExpected);
  std::vector<Token> tokens;
  for (const JsonValue token : value) {
    if (token.kind() != JsonValue::Kind::kInteger || token.integer() < 0)
      refuse("prompt", kExpected);
    tokens.push_back(token.integer());
  }
  return tokens;
}

}  // namespace

GenerationRequest read_chat_request(std::string_view body) {
  const JsonDocument document(body);
  Parameters fields(document.root());
  GenerationRequest request = read_common(fields);
  GenerateOptions& options = request.options;

  std::vector<Message> messages;
  fields.for_each("messages", [&](Parameters& each) { messages.push_back(read_message(each)); });
  if (messages.empty()) refuse("messages", "expected at least one");
  request.prompts.emplace_back(std::move(messages));

  if (const auto limit = fields.find<int64_t>("max_completion_tokens")) options.max_tokens = limit;
  if (const auto format = fields.find<Parameters>("response_format"))
    options.json_schema = read_schema(*format);
  if (const auto variables = fields.find<Parameters>("chat_template_kwargs"))
    options.template_variables = variables->value().dump();
  fields.for_each("tools", function_of);
  if (const std::optional<JsonValue> tools = fields.find("tools"); tools && tools->size() > 0)
    options.tools = tools->dump();
  options.tool_choice = read_tool_choice(fields);
  request.allows_parallel_calls = fields.find<bool>("parallel_tool_calls").value_or(true);

  fields.allow_only("top_logprobs", "0");
  fields.allow_only("modalities", R"(["text"])");
  fields.ignore({"metadata", "prediction", "prompt_cache_key", "prompt_cache_retention",
                 "safety_identifier", "service_tier", "store"});
  fields.refuse_the_rest();
  return request;
}

GenerationRequest read_completion_request(std::string_view body) {
  const JsonDocument document(body);
  Parameters fields(document.root());
  GenerationRequest request = read_common(fields);
  request.options.max_tokens = request.options.max_tokens.value_or(kDefaultCompletionTokens);

  const JsonValue prompt = fields.get("prompt");
  if (is_array(prompt) && prompt.size() > 0 && prompt.at(0).kind() == JsonValue::Kind::kInteger) {
    request.prompts.push_back(read_prompt(prompt));
  } else {
    std::ranges::transform(one_or_more(prompt, kMaxPrompts), std::back_inserter(request.prompts),
                           read_prompt);
  }

  fields.allow_only("best_of", "1");
  fields.allow_only("echo", "false");
  fields.allow_only("suffix", R"("")");
  fields.refuse_the_rest();
  return request;
}

}  // namespace rushlight::server
