// Runs a method that is still being compiled, on our own runtime.
#pragma once

#include <functional>

#include "compiler/ir/module.h"
#include "compiler/quantize/scheme.h"
#include "rushlight/model.h"

namespace rushlight {

/// One method compiled for this CPU, with fresh state.
class Trial {
 public:
  /// `module` has been through the early passes.
  Trial(const Module& module, size_t method, const QuantizerConfig& settings);

  MethodInfo method() const { return model_.program().method(0); }

  /// The row-major results, valid until the next call. The sample is not written to. A failure
  /// names it by `index`.
  std::span<const TensorView> run(const Sample& sample, size_t index);

 private:
  SharedBytes image_;
  Model model_;
};

/// Called with each node and its copy in a new graph. It may add nodes to that graph, and returns
/// the values there that are to become outputs.
using Probe = std::function<Values(const Node& original, const Node& copy)>;

/// `module` with the results of `method` replaced by what `probe` picks.
Module with_probes(Module module, size_t method, const Probe& probe);

}  // namespace rushlight
