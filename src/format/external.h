// The call records of the steps whose kernels an app or its firmware supplies.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace rushlight {

/// The kernel has the operator's name. Its last input is the text of CustomCall::arguments.
inline constexpr std::string_view kCustomBackend = "custom";

/// A step of either of these runs one partition. The kernel is called "TARGET:FORMAT". Its last
/// inputs are the payload's code, weights and kernels, its last output is scratch memory, and its
/// integers are NpuJob::offsets. A plug-in is the target of its name, and its payload is all code.
inline constexpr std::string_view kNpuBackend = "npu";
inline constexpr std::string_view kPluginBackend = "plugin";
inline constexpr size_t kPayloadParts = 3;

constexpr bool is_delegate(std::string_view backend) {
  return backend == kNpuBackend || backend == kPluginBackend;
}

struct PartitionKernel {
  explicit PartitionKernel(std::string_view name)
      : target(name.begin(), std::ranges::find(name, ':')),
        format(name.begin() + std::min(target.size() + 1, name.size()), name.end()) {}

  std::string_view target;
  std::string_view format;
};

}  // namespace rushlight
