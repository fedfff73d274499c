// The graph passes. Each takes time linear in the graph, and keeps its inputs and outputs.
#pragma once

#include <functional>

#include "compiler/ir/graph.h"

namespace rushlight {

GraphPtr remove_dead_nodes(const Graph& graph);

/// Replaces each node whose operands are constants by a constant, and each size read from a
/// constant by its value. Leaves what is random, dequantizes, or would make the file much larger.
GraphPtr fold_constants(const Graph& graph);

/// Computes once what two nodes compute from the same operands.
GraphPtr merge_common_nodes(const Graph& graph);

/// Drops and merges views, and turns a product with a constant matrix into `linear`.
GraphPtr simplify(const Graph& graph);

/// Finds the norms and activations that a model, or run_decompositions(), has spelled out.
GraphPtr match_composites(const Graph& graph);

/// Finds spelled-out attention and causal masks, and lets attention read key heads before they are
/// repeated or widened.
GraphPtr match_attention(const Graph& graph);

/// Makes a rotary embedding elementwise, where it was written with a concatenation.
GraphPtr match_rotations(const Graph& graph);

/// Moves elementwise work ahead of the permutes and reshapes that part it from its producer.
GraphPtr hoist_maps(const Graph& graph);

/// Folds a constant scale or shift for each channel, such as a batch norm, into the weights and
/// bias of the `conv`, `linear` or norm before it.
GraphPtr fold_channel_affine(const Graph& graph);

/// Joins elementwise ops into one loop.
GraphPtr fuse_maps(const Graph& graph);

/// Makes elementwise work the epilogue of the `conv` or `linear` before it, quantized or not.
GraphPtr fuse_epilogues(const Graph& graph);

/// Replaces the composites that `is_chosen` picks by their definitions.
GraphPtr decompose(const Graph& graph, const std::function<bool(const Node&)>& is_chosen);

}  // namespace rushlight
