// The backends that there are. Nothing else in the driver names one.
#pragma once

#include "compiler/backends/backend.h"

namespace rushlight {

/// Throws Error, listing the names, if there is none, and for options that do not suit it.
const Backend& choose_backend(const CompileOptions& options);

/// Null for a .rush. Throws Error if the chosen backend does not write the format.
const ForeignFormat* find_foreign_format(const CompileOptions& options, FileFormat format);

/// A .rush of the module for this machine, which the quantizer runs to calibrate and to measure.
SharedBytes compile_trial(Module module, bool verifies_ir);

}  // namespace rushlight
