// Writes a program that ExecuTorch's own runtime runs: XNNPACK partitions, and portable kernels.
#pragma once

#include "compiler/ir/module.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/scheme.h"
#include "support/atomic_file.h"

namespace rushlight::pte {

/// Restricts the quantizer to what XNNPACK can run. Throws Error for a scheme that XNNPACK lacks.
void adapt_to_xnnpack(QuantizerConfig& settings);

/// `module` has been through the early passes, and perhaps the quantizer. Throws Error for what
/// that runtime could not run.
void write_file(const Module& module, bool uses_xnnpack, const PassOptions& options,
                AtomicFile& file);

}  // namespace rushlight::pte
