// What an NPU takes of a quantized module.
#pragma once

#include "compiler/backends/npu/target.h"
#include "compiler/ir/module.h"
#include "compiler/passes/pipeline.h"

namespace rushlight::npu {

/// Why the target cannot run a unit of a quantized graph. `target` must outlive it.
network::Obstacle int8_obstacle(const Target& target);

/// One network with the method's inputs and outputs, in int8 and in the module's own order of
/// dimensions. Throws Error, listing what does not fit the target, if there is none.
struct WholeModel {
  WholeModel(const Module& module, const Target& target, const PassOptions& options);

  /// A method that takes the network's inputs, and gives the result of each of its operators.
  Method trace() const;

  network::Network network;
  std::vector<std::string> names;  ///< By tensor.
};

}  // namespace rushlight::npu
