// The flags that say how to compile, which every command takes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cli/pass_log.h"
#include "rushlight/compiler.h"

namespace rushlight::cli {

struct CompileFlags {
  CompileOptions options;
  std::vector<std::string> calibration;  ///< Each is PATH or METHOD=PATH.
  std::optional<std::string> dump_ir;
  bool timings = false;
};

/// PATH or NAME=PATH, as a name that may be empty and a path. A path may itself hold a '=', as in
/// `runs/lr=0.1/model.pt2`. `what` is an example of a path, for the message.
std::pair<std::string, std::string> split_name(const std::string& text, std::string_view what);

/// Turns flags into options, and shows progress on stderr. It must outlive any saving.
class Compilation {
 public:
  explicit Compilation(const CompileFlags& flags);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;

  CompileOptions& options() { return options_; }
  /// Prints the compiler's notes.
  CompiledProgram compile(std::span<const ModelSource> sources);
  /// Removes the progress, and prints the timings if they were asked for.
  void finish() const;

 private:
  std::vector<Sample> samples_for(const MethodInfo& method);

  CompileOptions options_;
  PassLog log_;
  bool shows_timings_;
  std::multimap<std::string, std::string> calibration_;  // By method.
  std::set<std::string> calibrated_ = {""};
};

}  // namespace rushlight::cli
