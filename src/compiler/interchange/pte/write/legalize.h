// Rewrites a graph in terms of the operators that ExecuTorch has. `legalize` runs the other passes.
#pragma once

#include "compiler/interchange/pte/write/contents.h"
#include "compiler/ir/graph.h"
#include "compiler/passes/pipeline.h"

namespace rushlight::pte {

/// The result has only calls of XNNPACK, whose blobs are added to `blobs`, and nodes for the
/// portable kernels. If `blobs` is null, nothing is delegated.
GraphPtr legalize(GraphPtr graph, std::vector<XnnpackBlob>* blobs, const PassOptions& options);

/// Decomposes attention, RMS norms, FFTs and quantized embeddings. It also connects each
/// dynamically quantized layer to its float input, because XNNPACK quantizes that itself.
GraphPtr spell_out_composites(const Graph& graph);

/// Makes a `linear` of each sum or mean of float32 rows, so that it does not end a partition.
GraphPtr sum_rows_by_products(const Graph& graph);
/// Replaces `rsqrt(x)`, which in XNNPACK gives NaN for 0, by `1 / sqrt(x)`.
GraphPtr divide_by_roots(const Graph& graph);

/// Decomposes the remaining ops that the portable kernels lack. It runs after delegation.
GraphPtr spell_out_for_kernels(const Graph& graph);
/// Replaces what those kernels would get wrong. Each map must be a single op.
GraphPtr keep_kernels_exact(const Graph& graph);

/// Returns a quantized layer's float form, or any other layer's decomposition. Null if it has none.
Value simpler_layer(const Node& layer);

}  // namespace rushlight::pte
