// /v1/chat/completions and /v1/completions.
#include <algorithm>
#include <ctime>
#include <random>
#include <utility>
#include <variant>

#include <fmt/core.h>

#include "server/endpoints.h"
#include "server/generation_request.h"

namespace rushlight::server {
namespace {

Json finish_reason(const Generation& result) {
  using enum Generation::Ending;
  // A call that had to be closed early parses, but may lack what the model meant to say.
  if (result.ending == kMaxTokens || result.ending == kContextFull) return "length";
  return result.tool_calls.empty() ? "stop" : "tool_calls";
}

Json usage_of(const std::vector<Generation>& results) {
  int64_t prompt = 0;
  int64_t completion = 0;
  for (const Generation& result : results) {
    prompt += result.prompt_tokens;
    completion += std::ssize(result.tokens);
  }
  return Json::object({{"prompt_tokens", prompt},
                       {"completion_tokens", completion},
                       {"total_tokens", prompt + completion}});
}

// In a stream, each call has its index.
Json calls_of(const Generation& result, bool has_indices) {
  int index = 0;
  return Json::array(result.tool_calls, [&](const ToolCall& call) {
    Json::Members members = {
        {"id", call.id},
        {"type", "function"},
        {"function", Json::object({{"name", call.name}, {"arguments", call.arguments}})}};
    if (has_indices) members.emplace_back("index", index++);
    return Json::object(members);
  });
}

Json message_of(const Generation& result) {
  const bool has_calls = !result.tool_calls.empty();
  Json::Members members = {
      {"role", "assistant"},
      {"content", has_calls && result.text.empty() ? Json::null() : result.text},
      {"refusal", Json::null()}};
  if (has_calls) members.emplace_back("tool_calls", calls_of(result, false));
  return Json::object(members);
}

Json choice_of(int index, std::string_view name, const Json& content,
               const Json& reason = Json::null()) {
  return Json::object(
      {{"index", index}, {name, content}, {"logprobs", Json::null()}, {"finish_reason", reason}});
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

class Completion {
 public:
  Completion(Models& models, const Connection& client, GenerationRequest request)
      : request_(std::move(request)),
        model_(models.find<Generator>(request_.model)),
        client_(client),
        is_chat_(std::holds_alternative<std::vector<Message>>(request_.prompts[0])),
        id_((is_chat_ ? "chatcmpl-" : "cmpl-") + random_id()) {}

  Json whole() const {
    std::vector<Generation> results;
    model_.run<Generator>(client_, [&](Generator& generator, Lease& /*lease*/) {
      for (const Prompt& prompt : request_.prompts)
        results.push_back(generate(generator, prompt, request_.options));
    });
    std::vector<Json> choices;
    for (int index = 0; const Generation& result : results) {
      choices.push_back(is_chat_
                            ? choice_of(index, "message", message_of(result), finish_reason(result))
                            : choice_of(index, "text", result.text, finish_reason(result)));
      ++index;
    }
    return envelope(choices, usage_of(results));
  }

  void stream(const SendEvent& send) const {
    std::vector<Generation> results;
    model_.run<Generator>(client_, [&](Generator& generator, Lease& lease) {
      const auto send_choice = [&](const Json& choice) {
        lease.require_same_file();
        send(envelope({choice}, Json::null()));
      };
      for (int index = 0; const Prompt& prompt : request_.prompts) {
        results.push_back(is_chat_ ? stream_message(generator, prompt, send_choice)
                                   : stream_text(generator, prompt, index++, send_choice));
      }
    });
    if (request_.streams_usage) send(envelope({}, usage_of(results)));
  }

 private:
  Generation generate(Generator& generator, const Prompt& prompt,
                      const GenerateOptions& options) const {
    // What an earlier request left in the cache would show in this one's time and rounding.
    generator.reset();
    if (const auto* text = std::get_if<std::string>(&prompt))
      return generator.generate(*text, options);
    if (const auto* tokens = std::get_if<std::vector<Token>>(&prompt))
      return generator.generate(*tokens, options);
    Generation result = generator.chat(std::get<std::vector<Message>>(prompt), options);
    if (!request_.allows_parallel_calls && !result.tool_calls.empty()) result.tool_calls.resize(1);
    return result;
  }

  GenerateOptions options_with(std::function<void(std::string_view)> on_text) const {
    GenerateOptions options = request_.options;
    options.on_text = [take = std::move(on_text)](std::string_view text) {
      take(text);
      return true;
    };
    return options;
  }

  Generation stream_text(Generator& generator, const Prompt& prompt, int index,
                         const SendEvent& send) const {
    const auto send_text = [&](std::string_view text) { send(choice_of(index, "text", text)); };
    Generation result = generate(generator, prompt, options_with(send_text));
    send(choice_of(index, "text", "", finish_reason(result)));
    return result;
  }

  Generation stream_message(Generator& generator, const Prompt& prompt,
                            const SendEvent& send) const {
    // The role waits for the first content, so that a refusal until then still gets its status.
    bool has_begun = false;
    const auto send_delta = [&](Json::Members delta) {
      if (!std::exchange(has_begun, true)) delta.emplace_back("role", "assistant");
      send(choice_of(0, "delta", Json::object(delta)));
    };
    const auto send_text = [&](std::string_view text) { send_delta({{"content", text}}); };
    Generation result = generate(generator, prompt, options_with(send_text));
    if (!result.tool_calls.empty()) send_delta({{"tool_calls", calls_of(result, true)}});
    if (!has_begun) send_text("");
    send(choice_of(0, "delta", Json::object({}), finish_reason(result)));
    return result;
  }

  Json envelope(const std::vector<Json>& choices, const Json& usage) const {
    const char* chat_object = request_.streams ? "chat.completion.chunk" : "chat.completion";
    return Json::object({{"id", id_},
                         {"object", is_chat_ ? chat_object : "text_completion"},
                         {"created", created_},
                         {"model", request_.model},
                         {"choices", Json::array(choices)},
                         {"usage", usage}});
  }

  GenerationRequest request_;
  ServedModel& model_;
  const Connection& client_;
  bool is_chat_;
  std::string id_;
  int64_t created_ = std::time(nullptr);
};

Reply complete(Models& models, const Connection& client, GenerationRequest request) {
  const bool streams = request.streams;
  Completion completion(models, client, std::move(request));
  if (!streams) return {completion.whole().text()};
  return {.stream = [own = std::move(completion)](const SendEvent& send) { own.stream(send); }};
}

}  // namespace

Reply chat_completions(Models& models, const Connection& client, std::string_view body) {
  return complete(models, client, read_chat_request(body));
}

Reply completions(Models& models, const Connection& client, std::string_view body) {
  return complete(models, client, read_completion_request(body));
}

}  // namespace rushlight::server
