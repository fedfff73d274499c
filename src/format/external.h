// The call records of the steps whose kernels an app or its firmware supplies.
#pragma once

#include <cstddef>
#include <string_view>

namespace rushlight {

/// The kernel has the operator's name. Its last input is the text of CustomCall::arguments.
inline constexpr std::string_view kCustomBackend = "custom";

/// The kernel is called "TARGET:FORMAT". Its last inputs are the payload's code, weights and
/// kernels, its last output is scratch memory, and its integers are NpuJob::offsets.
inline constexpr std::string_view kNpuBackend = "npu";
inline constexpr size_t kPayloadParts = 3;

}  // namespace rushlight
