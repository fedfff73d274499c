// Prepares a graph before quantization, so that an NPU's partitions are few and large, and decides
// afterwards which parts the NPU can run.
#pragma once

#include "compiler/backends/npu/target.h"
#include "compiler/ir/module.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/scheme.h"

namespace rushlight::npu {

/// Rewrites a graph, after the early passes, in terms of the operators that NPUs support.
GraphPtr prepare(GraphPtr graph, const PassOptions& options);

/// Makes the quantizer use int8 for every op that the target supports, under the target's rules.
void adapt_to_target(const Target& target, QuantizerConfig& settings);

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
