#pragma once

#include <cstdlib>

#include "compiler/support.h"
#include "compiler/text/text.h"

namespace rushlight::testing {

using Outputs = std::vector<std::vector<double>>;

inline constexpr DeviceOptions kOffloadsAll = {.weighs_transfers = false};

/// The graph as it is written, with nothing fused.
inline SharedBytes for_gpu(const std::string& text, std::vector<State> states = {},
                           const DeviceOptions& options = kOffloadsAll) {
  return build(module_of(parse_graph(text), std::move(states)), "vulkan", false, options);
}

/// Sets an environment variable for as long as it lives.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

}  // namespace rushlight::testing
