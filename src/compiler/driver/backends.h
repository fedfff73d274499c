// The registry of backends. No other file of the driver names one.
#pragma once

#include "compiler/backends/backend.h"

namespace rushlight {

/// Throws Error if no backend has the requested name, or if the options do not suit it.
const Backend& choose_backend(const CompileOptions& options);

/// Null for a .rush. Throws Error if the chosen backend does not write the format.
const ExportFormat* find_export_format(const CompileOptions& options, FileFormat format);

/// Compiles a .rush for this CPU, which the quantizer runs to calibrate and to measure noise.
SharedBytes compile_trial(Module module, bool verifies_ir);
/// What a node of such a trial is estimated to take.
double trial_cycles(const Node& node);

}  // namespace rushlight
