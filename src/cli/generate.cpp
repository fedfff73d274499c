#include <cstdio>
#include <iostream>
#include <iterator>

#include "cli/open_model.h"
#include "frontend/errors.h"
#include "frontend/report.h"
#include "frontend/terminal.h"
#include "frontend/text.h"
#include "os/system.h"
#include "support/bytes.h"
#include "support/json_value.h"

namespace rushlight::cli {
namespace {

std::string speed_of(int64_t tokens, double seconds) {
  const std::string count = count_of(tokens, "token");
  return seconds > 0
             ? fmt::format("{} at {:.1f} tokens/s", count, static_cast<double>(tokens) / seconds)
             : count;
}

// Without the byte order mark and the carriage returns that an editor on Windows adds to a file.
std::string as_typed(std::string_view file) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  if (file.starts_with(kMark)) file.remove_prefix(kMark.size());
  std::string text;
  for (size_t i = 0; i < file.size(); ++i) {
    if (!file.substr(i).starts_with("\r\n")) text += file[i];
  }
  return text;
}

std::string json_in(const std::optional<std::string>& path) {
  if (!path) return {};
  std::string text = as_typed(text_of(map_file(*path).bytes));
  with_context(*path, [&] { const JsonDocument checked(text); });
  return text;
}

void conclude(const Generation& result, const GenerateRequest& request, int64_t context) {
  fmt::print("{}\n", request.json ? to_json(result).text() : "");
  for (const ToolCall& call : result.tool_calls) {
    if (!request.json) fmt::print("{}\n", to_json(call).text());
  }
  std::fflush(stdout);
  if (result.ending == Generation::Ending::kContextFull)
    print_note(fmt::format("the text is cut off, since the context of {} tokens is full", context));
  if (result.ending == Generation::Ending::kMaxTokens && !request.options.max_tokens)
    print_note("the text is cut off by the model's own limit; --max-tokens sets another");
  // The first token comes with the prompt.
  const int64_t decoded = std::max<int64_t>(std::ssize(result.tokens) - 1, 0);
  fmt::print(stderr, "prefill: {}; decode: {}\n",
             speed_of(result.prompt_tokens, result.prefill_seconds),
             speed_of(decoded, result.decode_seconds));
}

}  // namespace

void generate_command(const GenerateRequest& request) {
  const bool is_typed = !request.prompt && os::is_terminal(stdin);
  if (is_typed && !request.chat)
    throw UsageError("expected --prompt TEXT, --chat, or a prompt on standard input");
  auto generator = open_task<Generator>(request.model);

  GenerateOptions options = request.options;
  options.json_schema = json_in(request.schema_path);
  options.tools = json_in(request.tools_path);
  if (!request.json) {
    options.on_text = [](std::string_view text) {
      return print_text(text) && std::fflush(stdout) == 0;
    };
  }
  std::vector<Message> messages;
  if (request.system) messages.push_back({"system", *request.system});
  const auto answer = [&](const std::string& prompt) {
    messages.push_back({"user", prompt});
    const Generation result =
        request.chat ? generator.chat(messages, options) : generator.generate(prompt, options);
    messages.push_back({"assistant", result.text, result.tool_calls});
    conclude(result, request, generator.context());
  };

  if (request.prompt) return answer(*request.prompt);
  if (!is_typed) return answer(as_typed(std::string(std::istreambuf_iterator(std::cin), {})));
  for (std::string line; std::fputs("> ", stderr) >= 0 && std::getline(std::cin, line);) {
    if (!line.empty()) answer(line);
  }
  std::fputs("\n", stderr);
}

}  // namespace rushlight::cli
