// The portable kernel that runs each node which no delegate has taken.
#pragma once

#include <functional>

#include "compiler/interchange/pte/write/assembler.h"

namespace rushlight::pte {

/// Gives a value's slot, and computes it first if that has been put off.
using SlotOf = std::function<int(Value x)>;

/// Gives the slot of the node's one result. Throws Error if ExecuTorch has no kernel for it.
int call_kernel(const Node& node, const SlotOf& slot_of, Assembler& out);

}  // namespace rushlight::pte
