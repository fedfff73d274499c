#pragma once

#include "compiler/backends/backend.h"

namespace rushlight::cpu {

/// The tuned kernels, or with the name "reference" the plain ones. It also writes a .pte.
const Backend& backend();

}  // namespace rushlight::cpu
