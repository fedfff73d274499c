#include "cli/commands.h"
#include "frontend/errors.h"
#include "frontend/files.h"
#include "frontend/report.h"
#include "frontend/text.h"
#include "support/stopwatch.h"

namespace rushlight::cli {

void compile_command(const CompileRequest& request) {
  constexpr size_t kLayersShown = 8;
  const FileFormat format = output_format(request.output);
  if (request.report) require_extension(*request.report, ".json");
  std::vector<ModelSource> sources;
  sources.reserve(request.sources.size());
  for (const std::string& text : request.sources) {
    const auto [method, path] = split_name(text, "MODEL.pt2");
    sources.push_back({method, path});
  }

  const Stopwatch stopwatch;
  Compilation compilation(request.flags);
  compilation.options().format = format;
  const CompiledProgram program = compilation.compile(sources);
  if (request.report && !program.report()) {
    throw UsageError(
        "--report needs something to report on: --quantize, --precision or --overrides");
  }
  program.save(request.output);
  compilation.finish();
  if (request.report) write_json(*request.report, to_json(*program.report()));
  if (program.report() && request.flags.options.quantization.report) {
    fmt::print("{}", to_text(*program.report(), kLayersShown));
  }
  const auto bytes = std::filesystem::file_size(request.output);
  fmt::print("Wrote {} ({}) in {}\n", printable(request.output),
             format_bytes(static_cast<int64_t>(bytes)), format_seconds(stopwatch.seconds()));
}

}  // namespace rushlight::cli
