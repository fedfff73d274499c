// The flags that say how to compile, which every command takes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "rushlight/compiler.h"
#include "support/stopwatch.h"

namespace rushlight::cli {

struct CompileFlags {
  CompileOptions options;
  /// Each is PATH or METHOD=PATH.
  std::vector<std::string> calibration, validation;
  std::optional<std::string> dump_ir;
  bool timings = false;
};

/// Splits PATH or NAME=PATH into a name, which may be empty, and a path. A path may itself hold a
/// '=', as in `runs/lr=0.1/model.pt2`. `what` is an example of a path, for the message.
std::pair<std::string, std::string> split_name(const std::string& text, std::string_view what);

/// Turns flags into options, shows progress on stderr, and records the passes for `--dump-ir` and
/// `--timings`. It must live until the compiled program has been saved.
class Compilation {
 public:
  explicit Compilation(const CompileFlags& flags);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  /// Removes the dumps of an earlier compile that have not been replaced.
  ~Compilation();

  CompileOptions& options() { return flags_.options; }
  /// Prints the compiler's notes.
  CompiledProgram compile(std::span<const ModelSource> sources);
  /// Removes the progress, and prints the timings if they were asked for.
  void finish() const;

 private:
  struct Total {
    std::string name;
    bool is_stage = false;
    int runs = 0;
    double seconds = 0;
  };

  /// What one flag gives.
  struct Data {
    std::string_view flag;
    std::multimap<std::string, std::string> paths = {};  // By method.
    std::set<std::string> asked = {""};

    std::vector<Sample> samples_for(const MethodInfo& method);
  };

  void record_pass(const PassRecord& record);

  CompileFlags flags_;
  std::set<std::filesystem::path> earlier_dumps_;
  int dump_count_ = 0;
  std::vector<Total> totals_;  // In the order in which the passes and stages first ended.
  Stopwatch elapsed_;
  Data calibration_ = {"--calibration"};
  Data validation_ = {"--validation"};
};

}  // namespace rushlight::cli
