#include "cli/options.h"

#include "compiler/driver/backends.h"
#include "compiler/driver/options.h"
#include "frontend/errors.h"
#include "rushlight/host.h"

namespace rushlight::cli {
namespace {

std::pair<std::string, std::string> parse_override(const std::string& text) {
  const size_t split = text.rfind('=');
  if (split == std::string::npos || split == 0) {
    throw UsageError(fmt::format(
        "--overrides: expected FILTER=SCHEME, such as fc=none or type:Linear=int4, found '{}'",
        text));
  }
  return {text.substr(0, split), text.substr(split + 1)};
}

/// Adds a row's flag, by the type of its field.
struct FlagAdder {
  CLI::App& command;
  CompileFlags& flags;
  const Option& row;

  CLI::Option* operator()(auto* field) const {
    return command.add_option(row.flag, *field, row.help)->allow_extra_args(false);
  }
  CLI::Option* operator()(bool* field) const {
    return command.add_flag_callback(row.flag, [field, to = !*field] { *field = to; }, row.help);
  }
  CLI::Option* operator()(double* field) const {
    return command.add_option(row.flag, *field, row.help)->check(CLI::PositiveNumber);
  }
  CLI::Option* operator()(Option::Overrides* field) const {
    const auto add = [field](const std::vector<std::string>& texts) {
      std::ranges::transform(texts, std::back_inserter(*field), parse_override);
    };
    CLI::Option* option = command.add_option_function<std::vector<std::string>>(
        row.flag, add, row.help + ". Separate several by commas");
    return option->delimiter(',')->allow_extra_args(false);
  }
  CLI::Option* operator()(Option::Calibration* field) const {
    const bool validates = field == &flags.options.quantization.validation;
    return (*this)(validates ? &flags.validation : &flags.calibration)
        ->description(row.help + ". METHOD=DATA names its method");
  }
};

void require_backend(const std::string& name) {
  CompileOptions options;
  options.backend = name;
  try {
    choose_backend(options);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--{}", error.what()));
  }
}

}  // namespace

std::vector<CLI::Option*> add_compile_options(CLI::App& command, CompileFlags& flags) {
  std::vector<CLI::Option*> added = {
      add_value(command, "--dump-ir", "DIR", flags.dump_ir,
                "Write the graph after each pass, and each shader"),
      command.add_flag("--timings", flags.timings, "Print each pass's time"),
  };
  for (const Option& row : option_table(flags.options)) {
    if (row.flag.empty()) continue;
    CLI::Option* option = std::visit(FlagAdder{command, flags, row}, row.field);
    option->check([row](const std::string& text) { return row.objection_to(text); });
    added.push_back(option->option_text(row.value_name)->group(row.heading));
  }
  command.get_option("--backend")->each(require_backend);
  return added;
}

void add_machine_options(CLI::App& command, ModelRequest& request) {
  add_value(command, "-t,--threads", "N", request.threads, "Default: all that may be used")
      ->check(CLI::Range(1, ThreadPool::kMaxThreads));
  add_value(command, "--isa", "NAME", request.isa,
            "An instruction set, such as avx2 or portable. Default: the fastest");
  add_value(command, "--device", "GPU", request.device,
            "A GPU's number, or part of its name, from `rushlight devices`; or cpu");
  add_value(command, "--plugin", "LIBRARY", request.plugins,
            "A plug-in that the model may use. Repeat it for more")
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--no-verify", [&request] { request.verify = false; },
      "Do not compare the weights with their checksums");
}

void add_call_options(CLI::App& command, CallRequest& request) {
  add_value(command, "-m,--method", "NAME", request.method, "Default: forward, or the only method");
  add_value(command, "-i,--input", "FILE...", request.inputs,
            "A .npy for each input, one .npz with keys by name or position, or photos");
  add_value(command, "--seed", "N", request.model.seed,
            "Fixes the random operators. Default: a new one");
  add_machine_options(command, request.model);
  command.add_option("FILE", request.model.path, "A .rush, or a .pt2 or .pte to compile in memory")
      ->required();
  for (CLI::Option* option : add_compile_options(command, request.model.compile_flags)) {
    option->group("For a .pt2 or .pte")->each([&request, option](const std::string&) {
      request.model.compile_flag = option->get_name();
    });
  }
}

}  // namespace rushlight::cli
