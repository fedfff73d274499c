// What `--dump-ir` and `--timings` show of a compile, and a terminal of a long one.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rushlight/compiler.h"
#include "support/stopwatch.h"

namespace rushlight::cli {

class PassLog {
 public:
  /// Makes the folder for the graphs.
  explicit PassLog(const std::optional<std::string>& folder);
  PassLog(const PassLog&) = delete;
  PassLog& operator=(const PassLog&) = delete;
  /// Removes the graphs of an earlier compile that have not been replaced.
  ~PassLog();

  void add(const PassRecord& record);
  /// A table of the passes and stages, in the order that they first ended.
  std::string timings() const;

 private:
  struct Total {
    std::string name;
    bool is_stage = false;
    int runs = 0;
    double seconds = 0;
  };

  std::optional<std::filesystem::path> folder_;
  std::set<std::filesystem::path> earlier_;
  int graph_count_ = 0;
  std::vector<Total> totals_;
  Stopwatch elapsed_;
};

}  // namespace rushlight::cli
