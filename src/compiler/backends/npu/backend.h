#pragma once

#include "compiler/backends/backend.h"

namespace rushlight::npu {

/// It cuts partitions out of the graph, and leaves the rest to the CPU. It also writes a .tflite.
const Backend& backend();

}  // namespace rushlight::npu
