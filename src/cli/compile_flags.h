// The flags that say how to compile, which every command takes.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "rushlight/compiler.h"

namespace rushlight::cli {

struct CompileFlags {
  CompileOptions options;
  std::vector<std::string> calibration;  ///< Each is PATH or METHOD=PATH.
  std::vector<std::string> overrides;    ///< Each is FILTER=SCHEME.
};

/// PATH or NAME=PATH, as a name that may be empty and a path. A path may itself hold a '=', as in
/// `runs/lr=0.1/model.pt2`. `what` is an example of a path, for the message.
std::pair<std::string, std::string> split_name(const std::string& text, std::string_view what);

/// Shows its progress on stderr.
CompiledProgram compile(std::span<const ModelSource> sources, const CompileFlags& flags);

}  // namespace rushlight::cli
