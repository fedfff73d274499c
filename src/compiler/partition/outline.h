// Outlining replaces each partition by a call. It serves delegates, which share the host's memory
// and so need no transfers.
#pragma once

#include <functional>
#include <span>

#include "compiler/ir/copier.h"

namespace rushlight {

/// A node that a delegate can run, together with any neighbours that it fuses into that node.
struct Claim {
  const Node* node;
  Values inputs;
  Value result;
  /// Whether it justifies a call by itself. A partition with no such claim stays on the host.
  bool is_worthwhile;
};

/// Adds the call that runs one partition, whose members are indices of claims, and sets the copies
/// of its outputs. For several members it may instead return false, and they are split in half.
using EmitCall = std::function<bool(std::span<const size_t> members, const Values& outputs,
                                    GraphCopier& copier)>;
/// May change the source or the regions of a node that stays on the host, before it is copied.
using Keep = std::function<void(const Node& original, Node& copy)>;

/// Does not enter the regions of `if` and `while` nodes. Takes linear time, or O(n log n) if
/// partitions are split.
GraphPtr outline(const Graph& graph, std::span<const Claim> claims, const EmitCall& emit_call,
                 const Keep& keep);

}  // namespace rushlight
