// The two steps of partitioning for a device with its own memory: `assign` chooses the nodes that
// run there, and `schedule` orders them and inserts the transfers.
#pragma once

#include <unordered_set>

#include "compiler/partition/sides.h"

namespace rushlight {

/// Constants and views are not assigned, because each side that reads one gets its own copy. For an
/// `if` or a `while`, the side is where its operands and results are kept.
struct Assignment {
  bool weighs_transfers = true;
  std::unordered_set<const Node*> on_device;
  std::unordered_map<const Node*, std::string> reasons;

  Side side_of(const Node& node) const {
    return on_device.contains(&node) ? Side::kDevice : Side::kHost;
  }
};

/// The graph's last inputs and outputs are its states, and `state_homes` says where each is kept. A
/// state on the host moves to the device if a node there needs it. One on the device costs a
/// transfer for each use on the host.
void assign(const Graph& graph, std::span<const Side> state_homes, const KernelSelector& device,
            Assignment& assignment);

/// For each value, by id, the value that it is a view of, or else itself.
Values roots_of(const Graph& graph);

/// The host runs a branch or a loop, wherever its tensors are.
inline Side executor_of(const Node& node, Side side) {
  return node.regions.empty() ? side : Side::kHost;
}

/// Whether no later node may be moved ahead of this one, as it may bind a size or fail the call.
bool is_fence(const Node& node);

/// The sides that a graph's inputs are on, and those that its outputs must end on, if any.
struct Boundary {
  std::vector<Side> inputs;
  std::vector<std::optional<Side>> outputs;
  /// How many of the last outputs persist after a failed call: states and mutated inputs.
  size_t persistent_outputs = 0;
};

/// Orders the nodes by phases.h. A value is transferred at most once, as early as possible.
GraphPtr schedule(const Graph& graph, const Boundary& boundary, const Assignment& assignment,
                  Sides& sides);

}  // namespace rushlight
