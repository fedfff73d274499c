// Cuts the fewest networks out of a graph that hold all the units which a target accepts.
#pragma once

#include "compiler/interchange/network/builder.h"

namespace rushlight::network {

struct RegionOptions {
  BuildOptions build;
  /// Whether the unit alone is worth a call of the target. A region with none is not made.
  bool (*is_worthwhile)(const Unit& unit) = nullptr;
  /// A region with more inputs and outputs is split.
  size_t most_borders = SIZE_MAX;
  /// If set, a region whose network it refuses is split too. It must take that of any one unit.
  std::function<bool(const Network& network)> accepts;
};

/// Adds what stands for a network to `graph`, and gives its outputs.
using Replace = std::function<Values(const Network& network, Graph& graph, const Values& inputs)>;
/// May change a node that stays in the graph, before it is added.
using Keep = std::function<void(const Node& original, Node& copy)>;

/// The regions of `if` and `while` nodes stay as they are, unless `keep` changes them.
GraphPtr replace_regions(const Graph& graph, const Units& units, const RegionOptions& options,
                         const Replace& replace, const Keep& keep);

}  // namespace rushlight::network
