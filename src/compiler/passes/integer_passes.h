// The passes that turn float work between `dequantize` and `quantize` into work on int8. They serve
// both programs that arrive quantized and those that compiler/quantize/ has marked.
#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// Moves `dequantize` past the ops that only select or concatenate elements.
GraphPtr delay_dequantize(const Graph& graph);

/// Gives each `linear`, `conv` and `take` whose weight is a dequantized constant its quantized
/// form.
GraphPtr match_quantized_layers(const Graph& graph);

/// Moves `quantize` up to whatever computes the elements. On the way it cancels a `dequantize`,
/// drops clamps that saturation does anyway, and makes means and costly functions work on int8.
GraphPtr advance_quantize(const Graph& graph);

/// The same, but only past the ops that move elements, however many readers those have.
GraphPtr move_quantize(const Graph& graph);

/// Turns what is left of both ops into maps. Each map that reads a `dequantize` gets its own, so
/// that they fuse and the floats are never stored.
GraphPtr spell_out_quantization(const Graph& graph);

}  // namespace rushlight
