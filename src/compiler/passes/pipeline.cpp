#include "compiler/passes/pipeline.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/ir/verify.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/matrix.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

using NodeTest = bool (*)(const Node&);

bool has_node(const Graph& graph, const auto& test) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return test(node) || std::ranges::any_of(node.regions, [&](const GraphPtr& region) {
             return has_node(*region, test);
           });
  });
}

// Looking for a pass's subject costs far less than the copy of the graph that the pass makes.
class Pipeline {
 public:
  Pipeline(GraphPtr graph, bool optimizes) : graph_(std::move(graph)), optimizes_(optimizes) {}

  void optimize(std::initializer_list<GraphPtr (*)(const Graph&)> passes,
                NodeTest subject = nullptr) {
    if (!optimizes_ || (subject != nullptr && !has_node(*graph_, subject))) return;
    for (const auto pass : passes) advance(pass(*graph_));
  }

  void decompose_if(NodeTest is_chosen) {
    if (has_node(*graph_, [&](const Node& node) {
          return node.op->decompose != nullptr && is_chosen(node);
        })) {
      advance(decompose(*graph_, is_chosen));
    }
  }

  GraphPtr finish() {
    advance(remove_dead_nodes(*graph_));
    return graph_;
  }

 private:
  void advance(GraphPtr next) {
    graph_ = std::move(next);
    if (verifies_) verify(*graph_);
  }

  GraphPtr graph_;
  bool optimizes_;
  bool verifies_ = std::getenv("RUSHLIGHT_VERIFY_IR") != nullptr;
};

}  // namespace

GraphPtr run_passes(GraphPtr graph, const Backend& backend, bool optimize) {
  Pipeline pipeline(std::move(graph), optimize);
  pipeline.decompose_if([](const Node& node) { return !has_reference_kernel(*node.op); });
  pipeline.optimize({fold_constants, merge_common_nodes, match_composites});
  pipeline.optimize({match_attention, simplify, fold_constants},
                    [](const Node& node) { return node.is(kMatmul) || node.is(kAttention); });
  // A bias that has been folded no longer parts its layer from the reshape after it.
  pipeline.optimize({hoist_maps, fold_channel_affine, simplify});
  // Only now is it known which weights are constant.
  pipeline.decompose_if(backend.prefers_decomposed);
  // Fusing the two arms of a diamond leaves its top with one reader, so there is a second round.
  pipeline.optimize({fuse_maps, fuse_maps, fuse_epilogues, fold_constants});
  return pipeline.finish();
}

}  // namespace rushlight
