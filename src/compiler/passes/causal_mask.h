#pragma once

#include <optional>

#include "compiler/ir/graph.h"

namespace rushlight {

/// The offset, if `mask` [B, H, S, T] is a comparison of positions that is true exactly where
/// key <= query + offset. The graph's maps must not have been fused yet.
std::optional<SymInt> causal_offset_of(Value mask);

}  // namespace rushlight
