// Puts an assigned graph in order of phases, and adds its transfers.
#pragma once

#include "compiler/partition/assign.h"

namespace rushlight {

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
