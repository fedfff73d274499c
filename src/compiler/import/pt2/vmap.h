// An export records torch.vmap as the calls for one example, between calls that enter and leave it.
#pragma once

#include "compiler/import/aten/program.h"

namespace rushlight::pt2 {

/// Replaces each such run of nodes by one call of "torch.vmap". Its arguments are the graph for one
/// example, the batched tensors, the other operands, and the batch's dimension in each batched
/// tensor and in each result. A run that has no such form stays, and is refused later.
aten::Graph with_vmaps_outlined(aten::Graph graph);

}  // namespace rushlight::pt2
