// Quantizes a module: chooses schemes, calibrates, rewrites, and measures what that cost.
#pragma once

#include "compiler/ir/module.h"
#include "compiler/quantize/guard.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

struct Quantization {
  QuantizationReport report;
  /// These are not in the module yet, since their form depends on who runs it.
  Guards guards;
  /// A warning, or empty.
  std::string note;
};

/// `module` must have been through the early passes, and is then ready for the late ones.
Quantization quantize(Module& module, const QuantizerConfig& settings,
                      const QuantizationOptions& options, const ExampleInputs& examples);

}  // namespace rushlight
