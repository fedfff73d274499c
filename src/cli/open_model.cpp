#include "cli/open_model.h"

#include "compiler/driver/backends.h"
#include "format/header.h"
#include "frontend/errors.h"
#include "frontend/inputs.h"
#include "frontend/terminal.h"
#include "support/bytes.h"
#include "support/stopwatch.h"
#include "support/zip.h"

namespace rushlight::cli {
namespace {

/// For a file that is neither, the name decides whether the loader or the compiler explains why.
bool is_rush(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  // Without the magic's line ending, so that the loader sees a file that was copied as text.
  if (text_of(file.bytes).starts_with({kMagic.data(), 5})) return true;
  return !has_zip_signature(file.bytes) && path.extension() == ".rush";
}

Model loaded(Result<Model> model) {
  if (model.ok() && !model->fallback_reason().empty())
    print_note(fmt::format("using the plan for the CPU: {}", model->fallback_reason()));
  return value_of(std::move(model));
}

}  // namespace

ModelOptions options_of(const ModelRequest& request) {
  ModelOptions options = {.threads = request.threads,
                          .isa = request.isa,
                          .device = request.device,
                          .verify = request.verify,
                          .seed = request.seed};
  for (const std::string& path : request.plugins) options.plugins.push_back(path.c_str());
  return options;
}

Model open_compiled(const ModelRequest& request) {
  return loaded(Model::open(request.path.c_str(), options_of(request)));
}

OpenModel open_model(const ModelRequest& request) {
  if (is_rush(request.path)) {
    if (!request.compile_flag.empty()) {
      throw UsageError(fmt::format("{} applies to a .pt2, and {} is already compiled",
                                   request.compile_flag, request.path));
    }
    const Stopwatch loading;
    return {.model = open_compiled(request), .load_seconds = loading.seconds()};
  }

  const Stopwatch compiling;
  const ModelSource source = {.path = request.path};
  Compilation compilation(request.compile_flags);
  compilation.options().quantization.report = request.measures_quantization;
  const CompiledProgram compiled = compilation.compile({&source, 1});
  const SharedBytes bytes = compiled.serialize();
  compilation.finish();
  const double compile_seconds = compiling.seconds();
  ModelOptions options = options_of(request);
  choose_backend(compilation.options()).add_load_options(compilation.options(), options);
  const Stopwatch loading;
  return {compiled, bytes, compile_seconds, loaded(Model::from_memory(bytes.bytes, options)),
          loading.seconds()};
}

int find_method(const OpenModel& open, const CallRequest& request) {
  const Result<int> index = request.method ? open.model.program().find_method(*request.method)
                                           : open.model.default_method();
  if (!index.ok()) {
    fail("{}: {}. Choose one with --method", request.model.path, index.status().message());
  }
  return *index;
}

std::optional<std::vector<SharedTensor>> given_inputs(const OpenModel& open,
                                                      const MethodInfo& method,
                                                      const CallRequest& request) {
  if (!request.inputs.empty() || method.input_count() == 0) {
    return read_inputs(method, request.inputs, &open.model.program());
  }
  if (!open.compiled || !open.compiled->has_sample_inputs(method.name())) return std::nullopt;
  return open.compiled->sample_inputs(method.name());
}

}  // namespace rushlight::cli
