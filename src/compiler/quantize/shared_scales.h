// A concatenation of int8 tensors is free if they all have its qparams, since each part is then
// computed in its place. Any other part takes a step to requantize.
#pragma once

#include "compiler/quantize/layers.h"

namespace rushlight {

/// Gives the values of `stored` that a concatenation joins, and the one that it makes, a range that
/// spans them all. They keep their own if any tensor would then lose too many levels.
void share_scales(const Graph& graph, const Values& stored, Ranges& ranges);

}  // namespace rushlight
