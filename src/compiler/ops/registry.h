#pragma once

#include <span>

#include "compiler/ir/op_def.h"

namespace rushlight {

/// Every op of the graph.
std::span<const OpDef* const> all_ops();

/// Whether the node is of a composite that only the CPU has kernels for. Other targets decompose
/// it.
bool is_cpu_composite(const Node& node);

}  // namespace rushlight
