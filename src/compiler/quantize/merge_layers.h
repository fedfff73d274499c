#pragma once

#include "compiler/ir/module.h"

namespace rushlight {

/// Makes one layer of the 4-bit linear layers that read the same rows, as attention's three
/// projections do. A weight is still stored once, however many methods read it.
void merge_sibling_layers(Module& module);

}  // namespace rushlight
