// The order of the passes. Quantizing comes between the two halves.
//
// If the environment sets RUSHLIGHT_VERIFY_IR, the graph is verified after each pass.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/lower/backend.h"

namespace rushlight {

/// Folds and simplifies, for any backend. Without `optimize`, it only decomposes what has no
/// kernel.
GraphPtr run_early_passes(GraphPtr graph, bool optimize);

/// Leaves `conv` in two dimensions as the only convolution by a known weight, since that is the one
/// with a quantized form.
GraphPtr unfold_convolutions(GraphPtr graph);

/// Fuses for `backend`. Without `optimize`, it only decomposes what that cannot run.
GraphPtr run_late_passes(GraphPtr graph, const Backend& backend, bool optimize);

}  // namespace rushlight
