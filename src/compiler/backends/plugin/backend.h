#pragma once

#include "compiler/backends/backend.h"

namespace rushlight::plugin {

/// It hands partitions to the shared library whose path is given as the backend.
const Backend& backend();

}  // namespace rushlight::plugin
