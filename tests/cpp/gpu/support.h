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

/// Sets an environment variable for as long as it lives.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) before_ = old;
    setenv(name, value, 1);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace rushlight::testing
