// A .pte records only upper bounds for a dynamic input, and not which sizes vary or must be equal.
// This infers both from the checks that the operators need.
#pragma once

#include "compiler/import/aten/program.h"

namespace rushlight::pte {

/// Each size above 1 of the `varying` inputs becomes a symbol from 1 to its bound, unless no other
/// value would pass the program's checks, or the program cannot be translated unless it is fixed.
/// Sizes that must be equal become one symbol.
void infer_sizes(aten::Program& program, const std::vector<std::string>& varying);

}  // namespace rushlight::pte
