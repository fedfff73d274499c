// Builds the network for each partition. A tensor keeps the dimension order that its producer gave
// it, and is transposed only where a consumer needs another order.
#pragma once

#include "compiler/interchange/network/fused_ops.h"
#include "compiler/ops/external.h"
#include "compiler/partition/outline.h"

namespace rushlight::network {

struct BuildOptions {
  /// Whether the op justifies a call by itself. A partition with no such op stays on the host.
  bool (*is_worthwhile)(const FusedOp& fused) = nullptr;
  /// If false, inputs and outputs are in whichever dimension order saves a transpose.
  bool has_row_major_io = true;
  /// If false, the constants that are not weights become inputs.
  bool embeds_constants = true;
  size_t max_concat_inputs = SIZE_MAX;
  /// A partition with more inputs and outputs is split.
  size_t max_operands = SIZE_MAX;
  /// If set, a partition of several ops is also split when this returns false for its network.
  std::function<bool(const Network& network)> accepts;
};

/// The network of a partition that holds only `fused`.
Network network_of(const FusedOp& fused, const BuildOptions& options);

/// A call with the network's inputs and result types, and no payload yet.
ExternalCall call_of(std::string_view backend, const Network& network, Values inputs);

/// Adds the nodes that stand for a network to `graph`, and returns its outputs.
using Replace = std::function<Values(const Network& network, Graph& graph, const Values& inputs)>;

/// Partitions the accepted ops with `outline`, and passes each partition's network to `replace`.
GraphPtr outline_networks(const Graph& graph, const FusedOps& fused_ops,
                          const BuildOptions& options, const Replace& replace, const Keep& keep);

}  // namespace rushlight::network
