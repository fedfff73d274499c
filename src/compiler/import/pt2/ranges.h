// The values that a program's symbols may take.
#pragma once

#include <map>
#include <string>

#include "compiler/import/aten/program.h"
#include "support/json_value.h"

namespace rushlight::pt2 {

/// Reads `range_constraints` as bounds to enforce. `program` must have its graph and inputs.
///
/// PyTorch traces as if no size were 0 or 1, and so records a minimum of 2 where the user set
/// none. It does not enforce that minimum, and here it becomes 1. A bound on a derived size, such
/// as `2*s0 + 1`, becomes a bound on its symbol.
std::map<std::string, aten::SymbolRange> read_ranges(JsonValue range_constraints,
                                                     const aten::Program& program);

}  // namespace rushlight::pt2
