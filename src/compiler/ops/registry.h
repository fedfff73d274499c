#pragma once

#include <span>

#include "compiler/ir/op_def.h"

namespace rushlight {

/// Every op of the graph.
std::span<const OpDef* const> all_ops();

}  // namespace rushlight
