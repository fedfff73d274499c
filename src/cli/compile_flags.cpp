#include "cli/compile_flags.h"

#include "frontend/calibration.h"
#include "frontend/errors.h"
#include "frontend/report.h"
#include "frontend/terminal.h"

namespace rushlight::cli {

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

Compilation::Compilation(const CompileFlags& flags)
    : options_(flags.options), log_(flags.dump_ir), shows_timings_(flags.timings) {
  options_.on_pass = [this](const PassRecord& record) { log_.add(record); };
  QuantizationOptions& quantization = options_.quantization;
  quantization.progress = [](std::string_view stage, int64_t done, int64_t total) {
    show_status(progress_bar(stage, done, total));
  };
  for (const std::string& text : flags.calibration)
    calibration_.insert(split_name(text, "DATA.npz"));
  if (!calibration_.empty())
    quantization.calibration = [this](const MethodInfo& method) { return samples_for(method); };
}

std::vector<Sample> Compilation::samples_for(const MethodInfo& method) {
  const std::string& name = *calibrated_.emplace(method.name()).first;
  std::vector<Sample> samples;
  for (auto [entry, end] = calibration_.equal_range(calibration_.contains(name) ? name : "");
       entry != end; ++entry) {
    for (Sample& sample : read_samples(method, entry->second)) samples.push_back(std::move(sample));
  }
  return samples;
}

CompiledProgram Compilation::compile(std::span<const ModelSource> sources) {
  CompiledProgram program = rushlight::compile(sources, options_);
  for (const auto& [name, path] : calibration_) {
    if (!calibrated_.contains(name))
      fail("--calibration {}={}: there is no such method", name, path);
  }
  for (const std::string& note : program.notes()) print_note(note);
  return program;
}

void Compilation::finish() const {
  show_status("");
  if (shows_timings_) fmt::print(stderr, "{}", log_.timings());
}

}  // namespace rushlight::cli
