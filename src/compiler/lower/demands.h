// What each value's readers want of it, found in one walk from the outputs back.
//
// This is how channels-last spreads: a convolution wants its input's channels innermost, and
// elementwise ops, views and concatenations pass that wish on to their own operands.
#pragma once

#include "compiler/partition/sides.h"

namespace rushlight {

struct Demand {
  /// The position of the last node that reads the value; for an output, the number of nodes.
  int last_use = -1;
  /// The order in memory that would spare its first reader a copy. Empty if any will do.
  Dims order;
  /// The first concatenation that it is part of, and where it starts there.
  const Node* concat = nullptr;
  SymInt concat_start;
  /// The graph output that it becomes through views, maps and updates in place, or -1.
  int becomes_output = -1;
};

/// The order of a reshape's operand that lets the result be a view, in `wanted` order if possible.
Dims order_before_reshape(const Node& node, const Dims& wanted);

/// By value id.
std::vector<Demand> find_demands(const Graph& graph, const Sides& sides);

}  // namespace rushlight
