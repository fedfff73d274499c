#pragma once

#include "compiler/passes/pipeline.h"
#include "compiler/write/pte/contents.h"

namespace rushlight::pte {

/// Leaves only calls of XNNPACK, whose blobs are added to `blobs`, and nodes that kernels.h may
/// have a kernel for. If `blobs` is null, nothing is delegated.
GraphPtr legalize(GraphPtr graph, std::vector<XnnpackBlob>* blobs, const PassOptions& options);

}  // namespace rushlight::pte
