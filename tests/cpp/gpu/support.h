#pragma once

#include <cstdlib>

#include "compiler/backends/gpu/backend.h"
#include "compiler/support.h"
#include "compiler/text/text.h"

namespace rushlight::testing {

using Outputs = std::vector<std::vector<double>>;

inline constexpr DeviceOptions kOffloadsAll = {.weighs_transfers = false};

/// ctest runs the tests once for each.
inline const gpu::Api& tested_gpu() {
  const char* name = std::getenv("RUSHLIGHT_TESTED_GPU");
  return gpu::api_named(name != nullptr ? name : "vulkan");
}

/// The graph as it is written, with nothing fused.
inline SharedBytes for_gpu(const std::string& text, std::vector<State> states = {},
                           const DeviceOptions& options = kOffloadsAll) {
  return build(module_of(parse_graph(text), std::move(states)), tested_gpu().kernels.name, false,
               options);
}

}  // namespace rushlight::testing
