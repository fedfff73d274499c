// The graph passes. Each takes time linear in the graph, and keeps its inputs and outputs.
#pragma once

#include <functional>

#include "compiler/ir/graph.h"

namespace rushlight {

GraphPtr remove_dead_nodes(const Graph& graph);

/// Replaces each node whose operands are constants by a constant, and each size read from a
/// constant by its value. Leaves what is random, dequantizes, or would make the file much larger.
GraphPtr fold_constants(const Graph& graph);

/// Eliminates common subexpressions.
GraphPtr merge_common_nodes(const Graph& graph);

/// Drops and merges views, and turns a product with a constant matrix into `linear`.
GraphPtr simplify(const Graph& graph);

/// Matches the norms and activations that a model, or run_decompositions(), has decomposed.
GraphPtr match_composites(const Graph& graph);

/// Matches decomposed attention and causal masks, and lets attention read key and value heads
/// before they are repeated or cast to float32.
GraphPtr match_attention(const Graph& graph);

/// Lets attention read keys and values that are int8 rows times their scales.
GraphPtr match_int8_attention(const Graph& graph);

/// Makes a `matmul` of a sum of broadcast products, and a grouped `linear` of a `matmul` by
/// matrices that are taken from a constant, as the experts of a mixture are.
GraphPtr match_products(const Graph& graph);

/// Makes a rotary embedding elementwise, where it was written with a concatenation.
GraphPtr match_rotations(const Graph& graph);

/// Moves elementwise ops ahead of the permutes and reshapes that separate them from their
/// producers. A function of one operand also moves ahead of slices and concatenations of layers.
GraphPtr hoist_maps(const Graph& graph);

/// Where only one slice of some rows is ever read, as of a transformer's last layer for its first
/// or last token, computes only those rows.
GraphPtr hoist_slices(const Graph& graph);

/// Computes a map whose operands are all broadcast along some dimensions once for those.
GraphPtr narrow_maps(const Graph& graph);

/// Folds a constant scale or shift for each channel, such as a batch norm, into the weights and
/// bias of the `conv`, `linear` or norm before it.
GraphPtr fold_channel_affine(const Graph& graph);

/// Makes a concatenation that extends an earlier one, as in a densely connected network, start with
/// that one. Lowering then computes each part in its place, and copies none.
GraphPtr nest_concats(const Graph& graph);

/// Where a linear layer reads a convolution's flattened result, flattens that with its channels
/// last, as it lies in memory, and reorders the weight to match.
GraphPtr flatten_in_memory_order(const Graph& graph);

/// Makes two layers of one whose halves gate each other, as in a GLU, so that the gate can be the
/// epilogue of the second.
GraphPtr split_gated_layers(const Graph& graph);

/// Joins elementwise ops into one loop.
GraphPtr fuse_maps(const Graph& graph);

/// Makes elementwise work the epilogue of the `conv` or `linear` before it, quantized or not.
GraphPtr fuse_epilogues(const Graph& graph);

/// Joins a reduction with the map before it, so that the values are never stored.
GraphPtr fuse_reductions(const Graph& graph);

/// Lets a linear layer with 4-bit weights quantize its own input, and apply the RMS norm before
/// that.
GraphPtr fuse_row_quantization(const Graph& graph);

/// Replaces the composites that `is_chosen` picks by their definitions.
GraphPtr decompose(const Graph& graph, const std::function<bool(const Node&)>& is_chosen);

// The next passes turn float work between `dequantize` and `quantize` into int8 work. They serve
// both programs that arrive quantized and those that compiler/quantize/ has annotated.

/// Moves `dequantize` past the ops that only select or concatenate elements.
GraphPtr delay_dequantize(const Graph& graph);

/// Gives each `linear`, `conv` and `take` whose weight is a dequantized constant its quantized
/// form.
GraphPtr match_quantized_layers(const Graph& graph);

/// Moves `quantize` up to the op that computes the elements. On the way it cancels a `dequantize`,
/// drops clamps that saturation makes redundant, and turns means and costly functions into int8
/// ops.
GraphPtr advance_quantize(const Graph& graph);

/// Like advance_quantize, but only past data movement, and however many consumers that has.
GraphPtr move_quantize(const Graph& graph);

/// Turns what is left of both ops into maps. Each map that reads a `dequantize` gets its own, so
/// that they fuse and the floats are never stored.
GraphPtr spell_out_quantization(const Graph& graph);

/// Once maps and epilogues are fused, moves the factor of a final `quantize` back into an integer
/// layer's scales and bias, or into a map's constants for each channel. A value that lies within
/// float32's rounding of a tie may then go to the other level.
GraphPtr fold_requantization(const Graph& graph);

// The rest decompose a graph into the simple operators that other runtimes have.

/// The smallest tensor of x's rank that broadcasts to x, as far as its views show.
Value unbroadcast(Value x);

/// Leaves one scalar op in each map, and nothing broadcast beyond what that op needs: a map has the
/// shape that its operands, without their `expand`, broadcast to.
GraphPtr split_maps(const Graph& graph);

/// Writes silu, hardsigmoid and hypot with simpler functions. Maps must have been split.
GraphPtr spell_out_functions(const Graph& graph);

/// Writes each recurrent layer of a fixed length step by step, and gate by gate.
GraphPtr unroll_recurrences(const Graph& graph);

}  // namespace rushlight
