// The two steps of partitioning for a device with its own memory: `assign` chooses the nodes that
// run there, and `schedule` orders them and inserts the transfers.
#pragma once

#include <unordered_set>

#include "compiler/partition/sides.h"

namespace rushlight {

/// Constants and views are not assigned: each side that reads one has its own. An `if` or a `while`
/// is on the device if its operands and results are.
struct Assignment {
  bool weighs_transfers = true;
  std::unordered_set<const Node*> on_device;
  std::unordered_map<const Node*, std::string> reasons;

  Side side_of(const Node& node) const {
    return on_device.contains(&node) ? Side::kDevice : Side::kHost;
  }
};

/// The graph's last inputs and outputs are its states. Those at home on the host would move to the
/// device if it needed them, and those on the device would have to cross for the host's sake.
void assign(const Graph& graph, std::span<const Side> state_homes, const KernelSelector& device,
            Assignment& assignment);

/// For each value, by id, what it is a view of, or else itself.
Values roots_of(const Graph& graph);

/// The host runs a branch or a loop, wherever its tensors are.
inline Side runner_of(const Node& node, Side side) {
  return node.regions.empty() ? side : Side::kHost;
}

/// Whether no later node may be moved ahead of this one, as it may bind a size or fail the call.
bool is_fence(const Node& node);

/// Where a graph's inputs lie, and where its outputs must, if that matters.
struct Boundary {
  std::vector<Side> inputs;
  std::vector<std::optional<Side>> outputs;
  /// So many of the last outputs outlast a call that fails.
  size_t lasting_outputs = 0;
};

/// Each node goes in the first phase that it can, which gives the fewest phases. A value crosses at
/// most once, in the first of the device's phases that has it.
GraphPtr schedule(const Graph& graph, const Boundary& boundary, const Assignment& assignment,
                  Sides& sides);

}  // namespace rushlight
