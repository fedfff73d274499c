#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// Throws std::logic_error unless: each value and symbol is defined before it is read; each node's
/// types are those that its op infers; and each condition that a node needs was checked before it.
void verify(const Graph& graph);

}  // namespace rushlight
