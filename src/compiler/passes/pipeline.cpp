#include "compiler/passes/pipeline.h"

#include <algorithm>

#include "compiler/ir/nibbles.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/bag.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/ops/views.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/verify_graph.h"
#include "support/stopwatch.h"

namespace rushlight {
namespace {

bool converts(const Node& node) { return node.is(kQuantize) || node.is(kDequantize); }

bool quantizes_a_constant(const Node& node) {
  return node.is(kQuantize) && constant_of(node.inputs[0]) != nullptr;
}

bool may_hide_a_product(const Node& node) {
  return node.is(kReduce) ? !operands_of(node.inputs[0], ScalarOp::kMul).empty()
                          : node.is(kTake) && node.inputs[0].rank() == 3;
}

bool joins_a_negation(const Node& node) {
  return node.is(kConcat) && unary_operand(node.inputs[0], ScalarOp::kNeg);
}

bool reads_a_reshape(const Node& node) {
  return node.is(kLinear) && node.inputs[0].made_by(kReshape) != nullptr;
}

bool slices_a_layer(const Node& node) {
  return node.is(kSlice) && node.inputs[0].made_by(kLinear) != nullptr;
}

bool slices_rows(const Node& node) {
  return node.is(kSlice) && node.dim() < node.inputs[0].rank() - 1;
}

bool maps_only_broadcasts(const Node& node) {
  const auto is_expanded = [](Value x) { return x.made_by(kExpand) != nullptr; };
  return node.is(kMap) && std::ranges::any_of(node.inputs, is_expanded) &&
         std::ranges::all_of(node.inputs,
                             [&](Value x) { return is_expanded(x) || constant_of(x) != nullptr; });
}

bool attends_to_a_product(const Node& node) {
  return node.is(kAttention) && !operands_of(node.inputs[1], ScalarOp::kMul).empty();
}

bool has_scaled_nibbles(const Node& node) {
  return node.is(kConstant) && factors_of(*node.get<ConstantPtr>("value")) != nullptr;
}

bool is_folded_layer(const Node& node) {
  if (node.is(kBag))
    return constant_of(node.inputs[0]) != nullptr || is_dequantized_constant(node.inputs[0]);
  if (!node.is(kTransposedConv) && !(node.is(kConv) && node.inputs[0].rank() == 5)) return false;
  const Value weight = node.inputs[kWeight];
  return constant_of(weight) != nullptr || is_dequantized_constant(weight);
}

}  // namespace

void Pipeline::run(std::initializer_list<Pass> passes, NodeTest trigger) {
  if (trigger != nullptr && std::ranges::none_of(all_nodes(*graph_), trigger)) return;
  for (const Pass& pass : passes) {
    if (pass.run != fold_constants || options_.folds_constants)
      advance(pass.name, [&] { return pass.run(*graph_); });
  }
}

void Pipeline::optimize(std::initializer_list<Pass> passes, NodeTest trigger) {
  if (options_.optimizes) run(passes, trigger);
}

bool Pipeline::decompose_if(NodeTest is_chosen) {
  const bool is_found = std::ranges::any_of(all_nodes(*graph_), [&](const Node& node) {
    return node.op->decompose != nullptr && is_chosen(node);
  });
  if (is_found) advance("decompose", [&] { return decompose(*graph_, is_chosen); });
  return is_found;
}

void Pipeline::advance(std::string_view name, const std::function<GraphPtr()>& pass) {
  const Stopwatch stopwatch;
  graph_ = pass();
  if (options_.observer) options_.observer(name, *graph_, stopwatch.seconds());
  if (options_.verifies) verify(*graph_);
}

GraphPtr run_early_passes(GraphPtr graph, const PassOptions& options) {
  Pipeline pipeline(std::move(graph), options);
  pipeline.decompose_if(
      [](const Node& node) { return !has_reference_kernel(*node.op) && !converts(node); });
  pipeline.optimize({RUSHLIGHT_PASS(fold_constants), RUSHLIGHT_PASS(merge_common_nodes),
                     RUSHLIGHT_PASS(match_composites)});
  if (pipeline.decompose_if(quantizes_a_constant))
    pipeline.optimize({RUSHLIGHT_PASS(fold_constants)});
  pipeline.optimize({RUSHLIGHT_PASS(match_products)}, may_hide_a_product);
  pipeline.optimize(
      {RUSHLIGHT_PASS(match_attention), RUSHLIGHT_PASS(simplify), RUSHLIGHT_PASS(fold_constants)},
      [](const Node& node) {
        return node.is(kMatmul) || node.is(kAttention) || node.is(kGroupedLinear);
      });
  pipeline.optimize({RUSHLIGHT_PASS(match_rotations), RUSHLIGHT_PASS(fold_constants),
                     RUSHLIGHT_PASS(merge_common_nodes)},
                    joins_a_negation);
  // Once a bias is folded, `simplify` finds its layer next to the reshape after it.
  pipeline.optimize(
      {RUSHLIGHT_PASS(hoist_maps), RUSHLIGHT_PASS(fold_channel_affine), RUSHLIGHT_PASS(simplify)});
  return pipeline.graph();
}

GraphPtr unfold_convolutions(GraphPtr graph, bool verifies) {
  Pipeline pipeline(std::move(graph), {true, verifies});
  if (pipeline.decompose_if(is_folded_layer)) pipeline.optimize({RUSHLIGHT_PASS(fold_constants)});
  return pipeline.graph();
}

GraphPtr run_late_passes(GraphPtr graph, Pipeline::NodeTest prefers_decomposed,
                         const PassOptions& options) {
  const bool is_quantized = std::ranges::any_of(
      all_nodes(*graph), [](const Node& node) { return converts(node) || node.is(kQuantizeRows); });
  if (is_quantized && options.optimizes)
    graph = unfold_convolutions(std::move(graph), options.verifies);
  Pipeline pipeline(std::move(graph), options);
  // A backend has all of the CPU's fused kernels, or none.
  const bool has_fused_kernels = !prefers_decomposed({&kMapReduce});
  if (has_fused_kernels)
    pipeline.optimize({RUSHLIGHT_PASS(match_int8_attention)}, attends_to_a_product);
  if (is_quantized) {
    pipeline.optimize({RUSHLIGHT_PASS(delay_dequantize), RUSHLIGHT_PASS(match_quantized_layers),
                       RUSHLIGHT_PASS(merge_common_nodes), RUSHLIGHT_PASS(advance_quantize),
                       RUSHLIGHT_PASS(spell_out_quantization), RUSHLIGHT_PASS(hoist_maps)});
    pipeline.decompose_if(converts);
  }
  // Only now is it known which weights are constant.
  if (pipeline.decompose_if(prefers_decomposed)) pipeline.optimize({RUSHLIGHT_PASS(hoist_maps)});
  pipeline.optimize({RUSHLIGHT_PASS(hoist_slices)}, slices_rows);
  pipeline.optimize({RUSHLIGHT_PASS(nest_concats)},
                    [](const Node& node) { return node.is(kConcat) && node.inputs.size() > 2; });
  pipeline.optimize({RUSHLIGHT_PASS(flatten_in_memory_order)}, reads_a_reshape);
  pipeline.optimize({RUSHLIGHT_PASS(split_gated_layers)}, slices_a_layer);
  pipeline.optimize({RUSHLIGHT_PASS(narrow_maps)}, maps_only_broadcasts);
  // Fusing both arms of a diamond leaves their producer with one consumer, so fuse_maps runs twice.
  // Only then can such a map move ahead of a view.
  pipeline.optimize({RUSHLIGHT_PASS(fuse_maps), RUSHLIGHT_PASS(fuse_maps),
                     RUSHLIGHT_PASS(hoist_maps), RUSHLIGHT_PASS(fuse_epilogues),
                     RUSHLIGHT_PASS(fold_constants)});
  if (is_quantized) pipeline.optimize({RUSHLIGHT_PASS(fold_requantization)});
  if (has_fused_kernels) {
    pipeline.optimize({RUSHLIGHT_PASS(fuse_row_quantization), RUSHLIGHT_PASS(fold_constants)},
                      has_scaled_nibbles);
    pipeline.optimize({RUSHLIGHT_PASS(fuse_reductions)},
                      [](const Node& node) { return node.is(kReduce); });
  }
  return remove_dead_nodes(*pipeline.graph());
}

void run_network_passes(Pipeline& pipeline) {
  pipeline.run({RUSHLIGHT_PASS(delay_dequantize), RUSHLIGHT_PASS(match_quantized_layers),
                RUSHLIGHT_PASS(merge_common_nodes), RUSHLIGHT_PASS(move_quantize),
                RUSHLIGHT_PASS(merge_common_nodes)},
               converts);
  pipeline.decompose_if(quantizes_a_constant);
  pipeline.run({RUSHLIGHT_PASS(fold_constants)});
}

}  // namespace rushlight
