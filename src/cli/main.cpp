// The commands and their own options.
#include <cstdio>

#include "cli/options.h"
#include "frontend/errors.h"
#include "frontend/terminal.h"
#include "os/tool_files.h"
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
  add_value(command, "-o,--output", "OUT", request.output, "A .rush, .pte or .tflite (required)")
      ->required();
  add_compile_options(command, request.flags);
  add_value(command, "--report", "OUT.json", request.report,
            "Save every layer's signal-to-noise ratio")
      ->group("Quantization");
}

void add_run(CLI::App& app) {
  auto [command, request] = add_command(app, run_command, "run", "Run a model once", R"(
  rushlight run model.pt2                      # on its own sample inputs
  rushlight run model.rush --input image.npy
  rushlight run model.rush --input ids.npy mask.npy --output out.npz
  rushlight run speech.rush --method encoder --input all.npz)");
  add_value(command, "-o,--output", "OUT.npz", request.output,
            "Save output_0, output_1, ... and print no summary of them");
  add_call_options(command, request.call);
}

void add_bench(CLI::App& app) {
  auto [command, request] = add_command(app, bench_command, "bench", "Time a model", R"(
  rushlight bench model.rush                   # on inputs of the example shapes
  rushlight bench model.rush --threads 1 --profile --trace trace.json
  rushlight bench model.pt2 --input all.npz --runs 100 --json)");
  constexpr int kMaxRuns = 100'000'000;
  CLI::Option* seconds = add_value(command, "--seconds", "S", request.duration.seconds,
                                   "How long to measure. Default: 1")
                             ->check(CLI::Range(0.0, 86400.0));
  add_value(command, "--runs", "N", request.duration.runs, "Measure exactly this many runs")
      ->check(CLI::Range(1, kMaxRuns))
      ->excludes(seconds);
  add_value(command, "--warmup", "N", request.warmup, "Untimed runs after the first. Default: 3")
      ->check(CLI::Range(0, kMaxRuns));
  command.add_flag("--profile", request.profile, "Also time each step, against the CPU's limits");
  add_value(command, "--trace", "FILE", request.trace,
            "Write one run's steps as a trace for Perfetto");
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
  add_value(command, "--html", "REPORT.html", request.html,
            "Write one page, with a graph that can be searched")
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
  add_value(command, "-o,--output", "OUT.cpp", request.output,
            "It defines selected_kernels() (required)")
      ->required();
  command.add_flag("--has-npu", request.has_npu, "Leave out what only simulates the NPU");
}

void add_devices(CLI::App& app) {
  auto [command, request] =
      add_command(app, devices_command, "devices", "List the GPUs that Vulkan or WebGPU finds", R"(
  rushlight devices
  rushlight devices --backend webgpu
  rushlight run model.rush --device 1 --input image.npy)");
  add_value(command, "--backend", "NAME", request.backend, "vulkan (the default) or webgpu")
      ->check(CLI::IsMember({"vulkan", "webgpu"}));
  command.add_flag("--json", request.json, "Print JSON");
}

/// CLI11 would only say that a subcommand is required.
void reject_unknown_command(CLI::App& app, const std::string& word) {
  if (word.starts_with('-')) return;
  const auto commands = app.get_subcommands({});
  const auto name = [](const CLI::App* command) { return command->get_name(); };
  if (std::ranges::count(commands, word, name) > 0) return;
  throw UsageError(
      fmt::format("expected a command ({}), found '{}'", comma_list(commands, name), word));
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
  rushlight embed minilm.rush < sentences.txt
  rushlight classify resnet.rush photo.jpg
  rushlight serve chat.rush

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
  add_embed(app);
  add_classify(app);
  add_serve(app);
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
    require_ok(os::failure_to("write to standard output"));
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
  rushlight::os::survive_file_size_limit();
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
