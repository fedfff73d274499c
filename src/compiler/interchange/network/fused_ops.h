// Matches the groups of nodes that make one operator of a network: a node, with the `dequantize`
// before it and the clamp and the `quantize` after it.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "compiler/interchange/network/network.h"

namespace rushlight::network {

/// A value of the graph, or else a constant. Either may have size 1 where it is broadcast.
struct Input {
  Value value;
  Tensor tensor;
};

/// `op` numbers its dimensions as the graph does, and does not refer to network tensors yet.
struct FusedOp {
  Op op;
  const Node* node = nullptr;
  std::vector<Input> inputs;
  Value result;
  std::optional<Affine> qparams;  ///< If the result is int8.

  const Shape& shape_of(size_t input) const { return inputs[input].tensor.type.shape; }
};

/// Returns why a target cannot run the op, or an empty string if it can.
using SupportCheck = std::function<std::string(const FusedOp& fused)>;

struct FusedOps {
  std::vector<FusedOp> accepted;  ///< In the order of their nodes.
  std::unordered_map<const Node*, std::string> refused;
};

/// Tries each node in int8 where possible, and then in floats. `graph` must have been through
/// `split_maps`, and have no epilogues.
FusedOps match_fused_ops(const Graph& graph, const SupportCheck& why_unsupported);

/// Such as "conv", "max pool" or "sigmoid".
std::string name_of(const Op& op);

}  // namespace rushlight::network
