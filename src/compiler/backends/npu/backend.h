#pragma once

#include "compiler/backends/backend.h"

namespace rushlight::npu {

/// Offloads int8 partitions to an NPU, and leaves the rest on the CPU. It also writes .tflite
/// files.
const Backend& backend();

}  // namespace rushlight::npu
