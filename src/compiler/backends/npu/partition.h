// Decides which parts of a quantized module an NPU can run.
#pragma once

#include "compiler/backends/npu/target.h"
#include "compiler/ir/module.h"
#include "compiler/passes/pipeline.h"

namespace rushlight::npu {

/// The support check for a quantized graph. `target` must outlive it.
network::SupportCheck int8_support_check(const Target& target);

/// The whole method as one int8 network, whose inputs and outputs keep the module's dimension
/// order. The constructor throws Error, listing the unsupported nodes, if that is impossible.
struct WholeModel {
  WholeModel(const Module& module, const Target& target, const PassOptions& options);

  /// A method that takes the network's inputs, and gives the result of each of its operators.
  Method trace() const;

  network::Network network;
  std::vector<std::string> names;  ///< By tensor.
};

}  // namespace rushlight::npu
