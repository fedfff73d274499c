// The commands and their own options.
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "cli/options.h"
#include "cli/task_commands.h"
#include "frontend/errors.h"
#include "frontend/terminal.h"
#include "frontend/text.h"
#include "rushlight/version.h"
#include "support/lists.h"

namespace rushlight::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

void add_compile(CLI::App& app) {
  auto [command, request] =
      add_command(app, compile_command, "compile", "Compile .pt2 or .pte files to one file", R"(
  rushlight compile model.pt2 -o model.rush
  rushlight compile encoder=enc.pt2 decoder=dec.pt2 -o speech.rush
  rushlight compile model.pte -o model.rush
  rushlight compile model.pt2 -o model.pte     # for ExecuTorch's runtime
  rushlight compile model.pt2 -o model.tflite --backend npu -q int8 --calibration photos.npz
  rushlight compile model.pt2 -o model.rush --quantize int8 --calibration photos.npz
  rushlight compile model.pt2 -o model.rush --quantize int4 --overrides lm_head=int8-dynamic)");
  command
      .add_option("MODEL", request.sources,
                  "What torch.export.save wrote, or a .pte. NAME=OTHER.pt2 names its method")
      ->required();
  command.add_option("-o,--output", request.output, "A .rush, .pte or .tflite (required)")
      ->option_text("OUT")
      ->required();
  add_compile_options(command, request.flags);
  command.add_option("--report", request.report, "Save every layer's signal-to-noise ratio")
      ->option_text("OUT.json")
      ->group("Quantization");
}

void add_run(CLI::App& app) {
  auto [command, request] = add_command(app, run_command, "run", "Run a model once", R"(
  rushlight run model.pt2                      # on its own sample inputs
  rushlight run model.rush --input image.npy
  rushlight run model.rush --input ids.npy mask.npy --output out.npz
  rushlight run speech.rush --method encoder --input all.npz)");
  command
      .add_option("-o,--output", request.output,
                  "Save output_0, output_1, ... and print no summary of them")
      ->option_text("OUT.npz");
  add_call_options(command, request.call);
}

void add_bench(CLI::App& app) {
  auto [command, request] = add_command(app, bench_command, "bench", "Time a model", R"(
  rushlight bench model.rush                   # on inputs of the example shapes
  rushlight bench model.rush --threads 1 --profile --trace trace.json
  rushlight bench model.pt2 --input all.npz --runs 100 --json)");
  constexpr int kMostRuns = 100'000'000;
  CLI::Option* seconds =
      command.add_option("--seconds", request.duration.seconds, "How long to measure. Default: 1")
          ->option_text("S")
          ->check(CLI::Range(0.0, 86400.0));
  command.add_option("--runs", request.duration.runs, "Measure exactly this many runs")
      ->option_text("N")
      ->check(CLI::Range(1, kMostRuns))
      ->excludes(seconds);
  command.add_option("--warmup", request.warmup, "Untimed runs after the first. Default: 3")
      ->option_text("N")
      ->check(CLI::Range(0, kMostRuns));
  command.add_flag("--profile", request.profile, "Also time each step, against the CPU's limits");
  command.add_option("--trace", request.trace, "Write one run's steps as a trace for Perfetto")
      ->option_text("FILE");
  command.add_flag("--json", request.json, "Print JSON");
  add_call_options(command, request.call);
}

void add_inspect(CLI::App& app) {
  auto [command, request] =
      add_command(app, inspect_command, "inspect", "Show what a model holds and does", R"(
  rushlight inspect model.rush
  rushlight inspect model.pt2 --backend reference --json
  rushlight inspect model.pt2 --quantize int4 --profile --html report.html)");
  CLI::Option* json = command.add_flag("--json", request.json, "Print JSON");
  command.add_option("--html", request.html, "Write one page, with a graph that can be searched")
      ->option_text("REPORT.html")
      ->excludes(json);
  CLI::Option* profile =
      command.add_flag("--profile", request.profile, "Run a method, and time each step");
  add_call_options(command, request.call);
  for (const char* name : {"--method", "--input", "--threads", "--isa", "--device"})
    command.get_option(name)->needs(profile);
}

void add_verify(CLI::App& app) {
  auto [command, request] = add_command(app, verify_command, "verify",
                                        "Find the first layer that compiling gets wrong", R"(
  rushlight verify model.pt2
  rushlight verify model.pt2 --backend vulkan --input image.npy
  rushlight verify model.pt2 --quantize int8 --calibration photos.npz)");
  add_call_options(command, request);
  command.get_option("FILE")->description("A .pt2 or a .pte");
}

void add_kernels(CLI::App& app) {
  auto [command, request] = add_command(app, kernels_command, "kernels",
                                        "Write the list of kernels that firmware needs", R"(
  rushlight kernels model.rush other.rush -o kernels.cpp)");
  command.add_option("MODEL", request.models, "The .rush files that it will run")->required();
  command.add_option("-o,--output", request.output, "It defines selected_kernels() (required)")
      ->option_text("OUT.cpp")
      ->required();
  command.add_flag("--has-npu", request.has_npu, "Leave out what only simulates the NPU");
}

void add_generate(CLI::App& app) {
  auto [command, request] =
      add_command(app, generate_command, "generate", "Continue a text, or chat", R"(
  rushlight-export HuggingFaceTB/SmolLM2-135M-Instruct -o model.rush --quantize int4
  rushlight generate model.rush --prompt "Once upon a time" --max-tokens 100
  rushlight generate model.rush --chat --prompt "Why is the sky blue?" --temperature 0.7 --seed 1
  rushlight generate model.rush --chat         # a conversation in the terminal)");
  GenerateOptions& options = request.options;
  const auto add = [&app = command](const char* name, const char* value, auto& target,
                                    const char* help) {
    return app.add_option(name, target, help)->option_text(value);
  };
  const auto at_least = [](double least, double most = 1e15) { return CLI::Range(least, most); };
  command.add_option("FILE", request.model.path, "What rushlight-export wrote")->required();
  add("-p,--prompt", "TEXT", request.prompt, "Default: standard input");
  CLI::Option* chat =
      command.add_flag("--chat", request.chat, "Put the prompt in the model's chat format");
  add("--system", "TEXT", request.system, "A system message, for --chat")->needs(chat);
  add("-n,--max-tokens", "N", options.max_tokens, "Default: until it stops, or its context is full")
      ->check(at_least(0));
  add("--temperature", "T", options.temperature,
      "0 is greedy. This and the next three default to the model's")
      ->check(at_least(0));
  add("--top-k", "N", options.top_k, "Draw from this many tokens; 0 for all")->check(at_least(0));
  add("--top-p", "P", options.top_p, "Of those, from the likeliest that add up to this")
      ->check(at_least(0, 1));
  add("--repetition-penalty", "R", options.repetition_penalty, "Above 1, discourages repeats")
      ->check(CLI::PositiveNumber);
  add("--seed", "N", options.seed, "The same seed gives the same text");
  add("--stop", "TEXT", options.stop, "End before this text. May be repeated")
      ->allow_extra_args(false);
  command.add_flag("--ignore-stop-tokens", options.ignores_stop_tokens,
                   "Go on when the model would end");
  command.add_flag("--json", request.json, "Print the text, its tokens and the times as JSON");
  add_machine_options(command, request.model);
}

void add_transcribe(CLI::App& app) {
  auto [command, request] =
      add_command(app, transcribe_command, "transcribe", "Write down speech", R"(
  rushlight-export nvidia/parakeet-tdt-0.6b-v3 -o model.rush --quantize int4
  rushlight transcribe model.rush talk.wav
  rushlight transcribe model.rush talk.mp3 -o talk.srt
  rushlight transcribe model.rush talk.flac --timestamps word)");
  command.add_option("FILE", request.model.path, "What rushlight-export wrote")->required();
  command.add_option("AUDIO", request.audio, "WAV, FLAC, Ogg or MP3; - for standard input")
      ->required();
  command
      .add_option("-o,--output", request.output,
                  "A .txt, .json, .srt or .vtt. Default: standard output")
      ->option_text("OUT");
  CLI::Option* format = command.add_option("-f,--format", request.format, "text, json, srt or vtt")
                            ->option_text("NAME")
                            ->check(CLI::IsMember({"text", "json", "srt", "vtt"}));
  command
      .add_flag_callback(
          "--json", [&name = request.format] { name = "json"; }, "The same as --format json")
      ->excludes(format);
  command
      .add_option("--timestamps", request.timestamps,
                  "A line or a cue for each segment, word or token")
      ->option_text("LEVEL")
      ->check(CLI::IsMember({"segment", "word", "token"}));
  command
      .add_option("--language", request.language, "For Whisper, such as en. Default: it finds out")
      ->option_text("CODE");
  add_machine_options(command, request.model);
}

void add_devices(CLI::App& app) {
  auto [command, request] =
      add_command(app, devices_command, "devices", "List the GPUs that Vulkan or WebGPU finds", R"(
  rushlight devices
  rushlight devices --backend webgpu
  rushlight run model.rush --device 1 --input image.npy)");
  command.add_option("--backend", request.backend, "vulkan (the default) or webgpu")
      ->option_text("NAME")
      ->check(CLI::IsMember({"vulkan", "webgpu"}));
  command.add_flag("--json", request.json, "Print JSON");
}

/// CLI11 would only say that a subcommand is required.
void reject_unknown_command(CLI::App& app, const std::string& word) {
  if (word.starts_with('-')) return;
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (std::ranges::find(names, word) != names.end()) return;
  throw UsageError(fmt::format("expected a command ({}), found '{}'", comma_list(names), word));
}

int dispatch(int argc, char** argv) {
  CLI::App app("Compiles PyTorch programs, and runs them without PyTorch.", "rushlight");
  app.formatter(std::make_shared<HelpFormatter>(R"(
  rushlight compile model.pt2 -o model.rush
  rushlight run model.rush --input image.npy --output out.npz
  rushlight bench model.rush --profile
  rushlight inspect model.rush
  rushlight generate chat.rush --prompt "Once upon a time"
  rushlight transcribe speech.rush talk.wav

`rushlight COMMAND --help` gives a command's options.)"));
  app.set_version_flag("--version", fmt::format("rushlight {}", kVersion), "Print the version");
  app.require_subcommand(1);
  add_compile(app);
  add_run(app);
  add_bench(app);
  add_inspect(app);
  add_verify(app);
  add_generate(app);
  add_transcribe(app);
  add_devices(app);
  add_kernels(app);

  if (argc < 2) {
    fmt::print(stderr, "{}", app.help());
    return kBadUsage;
  }
  reject_unknown_command(app, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw UsageError(fmt::format("{}\nSee `rushlight {}--help`.", error.what(),
                                 chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    fail("cannot write to standard output: {}", std::strerror(errno));
  return 0;
}

int report(std::string_view message, int status) {
  print_error(message);
  return status;
}

}  // namespace
}  // namespace rushlight::cli

int main(int argc, char** argv) {
  namespace cli = rushlight::cli;
  // A limit on file size is then a failed write with a message, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::dispatch(argc, argv);
  } catch (const rushlight::UsageError& error) {
    return cli::report(error.what(), cli::kBadUsage);
  } catch (const std::bad_alloc&) {
    return cli::report("out of memory", cli::kFailure);
  } catch (const std::exception& error) {
    return cli::report(error.what(), cli::kFailure);
  }
}
