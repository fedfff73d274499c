// Finds the groups of nodes that are one operator of a network: a node, with the `dequantize`
// before it and the clamp and the `quantize` after it.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "compiler/interchange/network/network.h"

namespace rushlight::network {

/// A value of the graph, or else a constant. Either may have size 1 where it is broadcast.
struct Source {
  Value value;
  Tensor tensor;
};

/// Its op counts dimensions as the graph does, and has no tensors yet.
struct Unit {
  Op op;
  const Node* node = nullptr;
  std::vector<Source> inputs;
  Value result;
  std::optional<Affine> steps;  ///< If the result is int8.

  const Shape& shape_of(size_t input) const { return inputs[input].tensor.type.shape; }
};

/// Why a target cannot run the unit, or empty.
using Obstacle = std::function<std::string(const Unit& unit)>;

struct Units {
  std::vector<Unit> accepted;  ///< In the order of their nodes.
  std::unordered_map<const Node*, std::string> refused;
};

/// Offers each node in int8 if it can be, and then in floats. `graph` must have been through
/// `split_maps`, and have no epilogues.
Units find_units(const Graph& graph, const Obstacle& obstacle);

/// Such as "conv", "max pool" or "sigmoid".
std::string name_of(const Op& op);

}  // namespace rushlight::network
