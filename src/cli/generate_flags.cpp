#include "cli/options.h"

namespace rushlight::cli {

void add_generate(CLI::App& app) {
  auto [command, request] =
      add_command(app, generate_command, "generate", "Continue a text, or chat", R"(
  rushlight-export HuggingFaceTB/SmolLM2-135M-Instruct -o model.rush --quantize int4
  rushlight generate model.rush --prompt "Once upon a time" --max-tokens 100
  rushlight generate model.rush --chat --prompt "Why is the sky blue?" --temperature 0.7 --seed 1
  rushlight generate model.rush --chat         # a conversation in the terminal)");
  GenerateOptions& options = request.options;
  const auto at_least = [](double least, double most = 1e15) { return CLI::Range(least, most); };
  command.add_option("FILE", request.model.path, "What rushlight-export wrote")->required();
  add_value(command, "-p,--prompt", "TEXT", request.prompt, "Default: standard input");
  CLI::Option* chat =
      command.add_flag("--chat", request.chat, "Put the prompt in the model's chat format");
  add_value(command, "--system", "TEXT", request.system, "A system message, for --chat")
      ->needs(chat);
  add_value(command, "-n,--max-tokens", "N", options.max_tokens,
            "Default: until it stops, or its context is full")
      ->check(at_least(0));
  add_value(command, "--temperature", "T", options.temperature,
            "0 is greedy. This and the next five default to the model's")
      ->check(at_least(0));
  add_value(command, "--top-k", "N", options.top_k, "Draw from this many tokens; 0 for all")
      ->check(at_least(0));
  add_value(command, "--top-p", "P", options.top_p,
            "Of those, from the likeliest that add up to this")
      ->check(at_least(0, 1));
  add_value(command, "--repetition-penalty", "R", options.repetition_penalty,
            "Above 1, discourages repeats")
      ->check(CLI::PositiveNumber);
  add_value(command, "--min-p", "P", options.min_p,
            "Only from those at least this share as likely as the likeliest")
      ->check(at_least(0, 1));
  add_value(command, "--no-repeat-ngram-size", "N", options.no_repeat_ngram_size,
            "No run of this many tokens occurs twice")
      ->check(at_least(0));
  add_value(command, "--json-schema", "FILE", request.schema_path,
            "The text is JSON that fits this schema");
  CLI::Option* tools = add_value(command, "--tools", "FILE", request.tools_path,
                                 "A JSON array of the functions that a chat may call")
                           ->needs(chat);
  add_value(command, "--tool-choice", "NAME", options.tool_choice,
            "auto, none, required, or a function's name")
      ->needs(tools);
  add_value(command, "--template-variables", "JSON", options.template_variables,
            "An object of further variables for the chat template")
      ->needs(chat);
  add_value(command, "--seed", "N", options.seed, "The same seed gives the same text");
  add_value(command, "--stop", "TEXT", options.stop, "End before this text. May be repeated")
      ->allow_extra_args(false);
  command.add_flag("--ignore-stop-tokens", options.ignores_stop_tokens,
                   "Go on when the model would end");
  command.add_flag("!--no-speculation", options.speculates, "Decode strictly a token at a time");
  command.add_flag("--json", request.json, "Print the text, its tokens and the times as JSON");
  add_machine_options(command, request.model);
}

}  // namespace rushlight::cli
