#include "cli/compile_flags.h"

#include <cstdio>
#include <map>
#include <set>

#include <unistd.h>

#include "cli/calibration.h"
#include "cli/errors.h"
#include "cli/report.h"

namespace rushlight::cli {
namespace {

// A terminal sees the bar grow, and a log gets only the last.
void show_progress(std::string_view stage, int64_t done, int64_t total) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (!is_terminal && done < total) return;
  fmt::print(stderr, "{}{}", progress_bar(stage, done, total), done < total ? '\r' : '\n');
}

std::pair<std::string, std::string> parse_override(const std::string& text) {
  const size_t split = text.rfind('=');
  if (split == std::string::npos || split == 0) {
    throw UsageError(fmt::format(
        "--overrides: expected FILTER=SCHEME, such as fc=none or type:Linear=int4, found '{}'",
        text));
  }
  return {text.substr(0, split), text.substr(split + 1)};
}

}  // namespace

std::pair<std::string, std::string> split_name(const std::string& text, std::string_view what) {
  const size_t split = text.find_first_of("=/");
  std::error_code unreadable;
  if (split == std::string::npos || text[split] == '/' ||
      std::filesystem::exists(text, unreadable)) {
    return {"", text};
  }
  if (split == 0 || split + 1 == text.size()) {
    throw UsageError(fmt::format("expected {0} or NAME={0}, found '{1}'", what, text));
  }
  return {text.substr(0, split), text.substr(split + 1)};
}

CompiledProgram compile(std::span<const ModelSource> sources, const CompileFlags& flags) {
  CompileOptions options = flags.options;
  QuantizationOptions& quantization = options.quantization;
  quantization.progress = show_progress;
  for (const std::string& text : flags.overrides)
    quantization.overrides.push_back(parse_override(text));

  std::multimap<std::string, std::string> paths;
  for (const std::string& text : flags.calibration) paths.insert(split_name(text, "DATA.npz"));
  std::set<std::string> methods = {""};
  if (!paths.empty()) {
    quantization.calibration = [&](const MethodInfo& method) {
      const std::string& name = *methods.emplace(method.name()).first;
      std::vector<Sample> samples;
      for (auto [entry, end] = paths.equal_range(paths.contains(name) ? name : ""); entry != end;
           ++entry) {
        for (Sample& sample : read_samples(method, entry->second))
          samples.push_back(std::move(sample));
      }
      return samples;
    };
  }
  CompiledProgram program = rushlight::compile(sources, options);
  for (const auto& [name, path] : paths) {
    if (!methods.contains(name)) fail("--calibration {}={}: there is no such method", name, path);
  }
  return program;
}

}  // namespace rushlight::cli
