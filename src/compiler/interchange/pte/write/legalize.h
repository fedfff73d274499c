#pragma once

#include "compiler/interchange/pte/write/contents.h"
#include "compiler/passes/pipeline.h"

namespace rushlight::pte {

/// Leaves only calls of XNNPACK, whose blobs are added to `blobs`, and nodes that kernels.h may
/// have a kernel for. If `blobs` is null, nothing is delegated.
GraphPtr legalize(GraphPtr graph, std::vector<XnnpackBlob>* blobs, const PassOptions& options);

}  // namespace rushlight::pte
