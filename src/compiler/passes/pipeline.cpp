#include "compiler/passes/pipeline.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/ir/verify.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/spatial.h"
#include "compiler/ops/views.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/match.h"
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

  /// Returns whether there was any such node.
  bool decompose_if(NodeTest is_chosen) {
    const bool is_found = has_node(*graph_, [&](const Node& node) {
      return node.op->decompose != nullptr && is_chosen(node);
    });
    if (is_found) advance(decompose(*graph_, is_chosen));
    return is_found;
  }

  const GraphPtr& graph() const { return graph_; }

 private:
  void advance(GraphPtr next) {
    graph_ = std::move(next);
    if (verifies_) verify(*graph_);
  }

  GraphPtr graph_;
  bool optimizes_;
  bool verifies_ = std::getenv("RUSHLIGHT_VERIFY_IR") != nullptr;
};

bool converts(const Node& node) { return node.is(kQuantize) || node.is(kDequantize); }

bool quantizes_a_constant(const Node& node) {
  return node.is(kQuantize) && constant_of(node.inputs[0]) != nullptr;
}

bool joins_a_negation(const Node& node) {
  return node.is(kConcat) && unary_operand(node.inputs[0], ScalarOp::kNeg);
}

bool is_folded_convolution(const Node& node) {
  if (!node.is(kTransposedConv) && !(node.is(kConv) && node.inputs[0].rank() == 5)) return false;
  const Value weight = node.inputs[kWeight];
  return constant_of(weight) != nullptr || is_dequantized_constant(weight);
}

}  // namespace

GraphPtr run_early_passes(GraphPtr graph, bool optimize) {
  Pipeline pipeline(std::move(graph), optimize);
  pipeline.decompose_if(
      [](const Node& node) { return !has_reference_kernel(*node.op) && !converts(node); });
  pipeline.optimize({fold_constants, merge_common_nodes, match_composites});
  if (pipeline.decompose_if(quantizes_a_constant)) pipeline.optimize({fold_constants});
  pipeline.optimize({match_attention, simplify, fold_constants},
                    [](const Node& node) { return node.is(kMatmul) || node.is(kAttention); });
  pipeline.optimize({match_rotations, fold_constants, merge_common_nodes}, joins_a_negation);
  // A bias that has been folded no longer parts its layer from the reshape after it.
  pipeline.optimize({hoist_maps, fold_channel_affine, simplify});
  return pipeline.graph();
}

GraphPtr unfold_convolutions(GraphPtr graph) {
  Pipeline pipeline(std::move(graph), true);
  if (pipeline.decompose_if(is_folded_convolution)) pipeline.optimize({fold_constants});
  return pipeline.graph();
}

GraphPtr run_late_passes(GraphPtr graph, const Backend& backend, bool optimize) {
  const bool is_quantized =
      has_node(*graph, [](const Node& node) { return converts(node) || node.is(kQuantizeRows); });
  if (is_quantized && optimize) graph = unfold_convolutions(std::move(graph));
  Pipeline pipeline(std::move(graph), optimize);
  if (is_quantized) {
    pipeline.optimize({delay_dequantize, match_quantized_layers, merge_common_nodes,
                       advance_quantize, spell_out_quantization, hoist_maps});
    pipeline.decompose_if(converts);
  }
  // Only now is it known which weights are constant.
  pipeline.decompose_if(backend.prefers_decomposed);
  // Fusing the two arms of a diamond leaves its top with one reader, so there is a second round.
  pipeline.optimize({fuse_maps, fuse_maps, fuse_epilogues, fold_constants});
  return remove_dead_nodes(*pipeline.graph());
}

}  // namespace rushlight
