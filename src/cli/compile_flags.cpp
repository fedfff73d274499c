#include "cli/compile_flags.h"

#include <algorithm>
#include <cctype>

#include "frontend/errors.h"
#include "frontend/files.h"
#include "frontend/inputs.h"
#include "frontend/report.h"
#include "frontend/terminal.h"
#include "frontend/text.h"

namespace rushlight::cli {
namespace {

constexpr double kQuietSeconds = 0.5;
constexpr size_t kDigits = 3;

// A method's name comes from a file, and may hold a '/'.
std::string file_name_of(int number, const PassRecord& record) {
  constexpr size_t kLongest = 100;
  std::string stem =
      fmt::format("{:0{}}-{}{}{}", number, kDigits, record.method.substr(0, kLongest),
                  record.method.empty() ? "" : "-", record.name);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return stem.append(record.extension);
}

bool is_dump(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  return (name.ends_with(".ir") || name.ends_with("-shader.glsl") ||
          name.ends_with("-shader.wgsl")) &&
         name.find_first_not_of("0123456789") == kDigits && name[kDigits] == '-';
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

Compilation::Compilation(const CompileFlags& flags) : flags_(flags) {
  options().on_pass = [this](const PassRecord& record) { record_pass(record); };
  QuantizationOptions& quantization = options().quantization;
  quantization.progress = [](std::string_view stage, int64_t done, int64_t total) {
    show_status(progress_bar(stage, done, total));
  };
  const auto offer = [](const std::vector<std::string>& texts, Data& data, auto& option) {
    for (const std::string& text : texts) data.paths.insert(split_name(text, "DATA.npz"));
    if (!texts.empty())
      option = [&data](const MethodInfo& method) { return data.samples_for(method); };
  };
  offer(flags.calibration, calibration_, quantization.calibration);
  offer(flags.validation, validation_, quantization.validation);
  if (!flags.dump_ir) return;
  std::error_code error;
  std::filesystem::create_directories(*flags.dump_ir, error);
  if (error) fail("--dump-ir {}: cannot make the folder: {}", *flags.dump_ir, error.message());
  for (const auto& entry : std::filesystem::directory_iterator(*flags.dump_ir)) {
    if (is_dump(entry.path())) earlier_dumps_.insert(entry.path());
  }
}

Compilation::~Compilation() {
  std::error_code ignored;
  for (const std::filesystem::path& path : earlier_dumps_) std::filesystem::remove(path, ignored);
}

void Compilation::record_pass(const PassRecord& record) {
  if (elapsed_.seconds() > kQuietSeconds)
    show_status(fmt::format("Compiling: {:.0f} s, after {}", elapsed_.seconds(), record.name));
  if (flags_.dump_ir && record.graph) {
    const auto path = std::filesystem::path(*flags_.dump_ir) / file_name_of(dump_count_++, record);
    write_text(path, record.graph());
    earlier_dumps_.erase(path);
  }
  auto total = std::ranges::find(totals_, record.name, &Total::name);
  if (total == totals_.end())
    total = totals_.insert(total, {std::string(record.name), !record.graph});
  ++total->runs;
  total->seconds += record.seconds;
}

std::vector<Sample> Compilation::Data::samples_for(const MethodInfo& method) {
  const std::string& name = *asked.emplace(method.name()).first;
  std::vector<Sample> samples;
  for (auto [entry, end] = paths.equal_range(paths.contains(name) ? name : ""); entry != end;
       ++entry) {
    for (Sample& sample : read_samples(method, entry->second)) samples.push_back(std::move(sample));
  }
  return samples;
}

CompiledProgram Compilation::compile(std::span<const ModelSource> sources) {
  CompiledProgram program = rushlight::compile(sources, options());
  for (const Data* data : {&calibration_, &validation_}) {
    for (const auto& [name, path] : data->paths) {
      if (!data->asked.contains(name))
        fail("{} {}={}: there is no such method", data->flag, name, path);
    }
  }
  for (const std::string& note : program.notes()) print_note(note);
  return program;
}

void Compilation::finish() const {
  show_status("");
  if (!flags_.timings) return;
  Table table("<<>>");
  table.add({"kind", "name", "runs", "time"});
  for (const auto& [name, is_stage, runs, seconds] : totals_) {
    if (seconds > 0)
      table.add({is_stage ? "stage" : "pass", name, std::to_string(runs), format_seconds(seconds)});
  }
  fmt::print(stderr, "{}", table.text());
}

}  // namespace rushlight::cli
