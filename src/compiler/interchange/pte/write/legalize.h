// Rewrites a graph in terms of the operators that ExecuTorch has. `legalize` runs the other passes.
#pragma once

#include "compiler/interchange/pte/write/contents.h"
#include "compiler/ir/graph.h"
#include "compiler/passes/pipeline.h"

namespace rushlight::pte {

/// Leaves only calls of XNNPACK, whose blobs are added to `blobs`, and nodes that kernels.h may
/// have a kernel for. If `blobs` is null, nothing is delegated.
GraphPtr legalize(GraphPtr graph, std::vector<XnnpackBlob>* blobs, const PassOptions& options);

/// Attention, RMS norms, Fourier transforms and quantized tables. It also shows the floats behind
/// each input that is quantized on every call, which XNNPACK does for itself.
GraphPtr spell_out_composites(const Graph& graph);

/// Makes a `linear` of each sum or mean of float32 rows, so that it does not end a partition.
GraphPtr sum_rows_by_products(const Graph& graph);
/// In place of `rsqrt`, which in XNNPACK gives NaN for 0.
GraphPtr divide_by_roots(const Graph& graph);

/// What is left for the portable kernels once XNNPACK has taken its share.
GraphPtr spell_out_for_kernels(const Graph& graph);
/// Replaces what those kernels would get wrong. Each map must be a single op.
GraphPtr keep_kernels_exact(const Graph& graph);

/// A quantized layer in floats, or the decomposition of any other. Null if it has none.
Value simpler_layer(const Node& layer);

}  // namespace rushlight::pte
