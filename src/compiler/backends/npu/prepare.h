// What comes before quantizing, so that an NPU's partitions are few and large.
#pragma once

#include "compiler/backends/npu/target.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/scheme.h"

namespace rushlight::npu {

/// Rewrites a graph that has been through the early passes in the operators that NPUs have.
GraphPtr prepare(GraphPtr graph, const PassOptions& options);

/// Makes the quantizer put all that the target can run in int8, by the target's rules.
void adapt_to_target(const Target& target, Settings& settings);

}  // namespace rushlight::npu
