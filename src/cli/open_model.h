#pragma once

#include <optional>
#include <vector>

#include "cli/commands.h"
#include "rushlight/model.h"
#include "support/error.h"

namespace rushlight::cli {

struct OpenModel {
  // These three are set only if the file had to be compiled.
  std::optional<CompiledProgram> compiled;
  SharedBytes bytes;
  std::optional<double> compile_seconds;

  Model model;
  double load_seconds = 0;
};

/// The result points into `request`.
ModelOptions options_of(const ModelRequest& request);

/// Loads a `.rush`, or compiles a `.pt2` or `.pte` first. The contents decide which it is.
OpenModel open_model(const ModelRequest& request);

/// Loads a `.rush`, and never compiles.
Model open_compiled(const ModelRequest& request);

template <class Task>
Task open_task(const ModelRequest& request) {
  Model model = open_compiled(request);
  return with_context(request.path, [&] { return Task(std::move(model)); });
}

/// The index of the method that was asked for, or of the default one.
int find_method(const OpenModel& open, const CallRequest& request);

/// The files named by --input, or else a `.pt2`'s sample inputs. Nothing if there are neither.
std::optional<std::vector<SharedTensor>> given_inputs(const OpenModel& open,
                                                      const MethodInfo& method,
                                                      const CallRequest& request);

}  // namespace rushlight::cli
