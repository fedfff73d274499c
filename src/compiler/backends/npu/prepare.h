// Prepares a graph for quantization, so that an NPU's partitions are few and large.
#pragma once

#include "compiler/backends/npu/target.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/scheme.h"

namespace rushlight::npu {

/// Rewrites a graph, after the early passes, in terms of the operators that NPUs support.
GraphPtr prepare(GraphPtr graph, const PassOptions& options);

/// Makes the quantizer use int8 for every op that the target supports, under the target's rules.
void adapt_to_target(const Target& target, Settings& settings);

}  // namespace rushlight::npu
