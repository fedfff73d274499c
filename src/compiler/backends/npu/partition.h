// Divides a quantized module between an NPU and the CPU.
#pragma once

#include <map>

#include "compiler/backends/npu/vendor.h"
#include "compiler/ir/module.h"
#include "compiler/passes/pipeline.h"

namespace rushlight::npu {

struct Partitioned {
  /// Each partition is a call of the driver.
  Module on_npu;
  /// Each partition is the network that its payload was made from, lifted back into the graph.
  Module simulated;
  /// Why work stays on the CPU, by the source that its nodes have been given.
  std::map<SourcePtr, std::string> reasons;
};

Partitioned partition(const Module& module, const Target& target, const PassOptions& options,
                      VendorCompiler& compiler);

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
