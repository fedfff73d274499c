#include "cli/pass_log.h"

#include <algorithm>
#include <cctype>

#include "frontend/files.h"
#include "frontend/terminal.h"
#include "frontend/text.h"
#include "support/error.h"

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

PassLog::PassLog(const std::optional<std::string>& folder) : folder_(folder) {
  if (!folder_) return;
  std::error_code error;
  std::filesystem::create_directories(*folder_, error);
  if (error) fail("--dump-ir {}: cannot make the folder: {}", *folder, error.message());
  for (const auto& entry : std::filesystem::directory_iterator(*folder_)) {
    if (is_dump(entry.path())) earlier_.insert(entry.path());
  }
}

PassLog::~PassLog() {
  std::error_code ignored;
  for (const std::filesystem::path& path : earlier_) std::filesystem::remove(path, ignored);
}

void PassLog::add(const PassRecord& record) {
  if (elapsed_.seconds() > kQuietSeconds)
    show_status(fmt::format("Compiling: {:.0f} s, after {}", elapsed_.seconds(), record.name));
  if (folder_ && record.graph) {
    const std::filesystem::path path = *folder_ / file_name_of(graph_count_++, record);
    write_text(path, record.graph());
    earlier_.erase(path);
  }
  auto total = std::ranges::find(totals_, record.name, &Total::name);
  if (total == totals_.end())
    total = totals_.insert(total, {std::string(record.name), !record.graph});
  ++total->runs;
  total->seconds += record.seconds;
}

std::string PassLog::timings() const {
  Table table("<<>>");
  table.add({"kind", "name", "runs", "time"});
  for (const auto& [name, is_stage, runs, seconds] : totals_) {
    if (seconds > 0)
      table.add({is_stage ? "stage" : "pass", name, std::to_string(runs), format_seconds(seconds)});
  }
  return table.text();
}

}  // namespace rushlight::cli
