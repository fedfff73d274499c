#pragma once

#include "compiler/ir/graph.h"
#include "compiler/lower/backend.h"

namespace rushlight {

/// Runs the passes in order. Without `optimize`, it only decomposes what `backend` cannot run.
/// If the environment sets RUSHLIGHT_VERIFY_IR, the graph is verified after each pass.
GraphPtr run_passes(GraphPtr graph, const Backend& backend, bool optimize);

}  // namespace rushlight
