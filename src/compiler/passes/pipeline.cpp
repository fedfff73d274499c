#include "compiler/passes/pipeline.h"

#include <cstdlib>

#include "compiler/ir/verify.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/passes.h"

namespace rushlight {

GraphPtr run_passes(GraphPtr graph, const Backend& backend, bool optimize) {
  const bool verifies = std::getenv("RUSHLIGHT_VERIFY_IR") != nullptr;
  const auto run = [&](const auto& pass) {
    graph = pass(*graph);
    if (verifies) verify(*graph);
  };
  const auto run_optional = [&](std::initializer_list<GraphPtr (*)(const Graph&)> passes) {
    if (!optimize) return;
    for (const auto pass : passes) run(pass);
  };

  run([](const Graph& imported) {
    return decompose(imported, [](const Node& node) { return !has_reference_kernel(*node.op); });
  });
  run_optional({fold_constants, merge_common_nodes, match_attention, match_composites});
  // A bias that has been folded no longer parts its layer from the reshape after it.
  run_optional({simplify, fold_constants, hoist_maps, fold_channel_affine, simplify});
  // Only now is it known which weights are constant.
  run([&](const Graph& folded) { return decompose(folded, backend.prefers_decomposed); });
  // Fusing the two arms of a diamond leaves its top with one reader, so there is a second round.
  run_optional({fuse_maps, fuse_maps, fuse_epilogues, fold_constants});
  run(remove_dead_nodes);
  return graph;
}

}  // namespace rushlight
