#include "cli/commands.h"
#include "cli/errors.h"
#include "cli/files.h"
#include "cli/stopwatch.h"
#include "cli/text.h"

namespace rushlight::cli {
namespace {

/// PATH or NAME=PATH. A path may itself hold a '=', as in `runs/lr=0.1/model.pt2`.
ModelSource parse_source(const std::string& text) {
  const size_t split = text.find_first_of("=/");
  std::error_code unreadable;
  if (split == std::string::npos || text[split] == '/' ||
      std::filesystem::exists(text, unreadable)) {
    return {.path = text};
  }
  if (split == 0 || split + 1 == text.size()) {
    throw UsageError(fmt::format("expected MODEL.pt2 or NAME=MODEL.pt2, found '{}'", text));
  }
  return {.method = text.substr(0, split), .path = text.substr(split + 1)};
}

}  // namespace

void compile_command(const CompileRequest& request) {
  require_extension(request.output, ".rush");
  std::vector<ModelSource> sources;
  sources.reserve(request.sources.size());
  for (const std::string& text : request.sources) sources.push_back(parse_source(text));

  const Stopwatch stopwatch;
  compile(sources, request.options).save(request.output);
  std::error_code not_regular;
  const auto bytes = std::filesystem::file_size(request.output, not_regular);
  fmt::print("Wrote {} ({}) in {}\n", printable(request.output),
             not_regular ? "size unknown" : format_bytes(static_cast<int64_t>(bytes)),
             format_seconds(stopwatch.seconds()));
}

}  // namespace rushlight::cli
