// Unlike the rest of the runtime, the GPU's code keeps its lists in the standard containers. Each
// way into it goes through here, so no exception leaves it.
#pragma once

#include <new>

#include "rushlight/status.h"

namespace rushlight::gpu {

/// The Status or Result of `work`, or an error if one of its allocations fails. In a browser, where
/// there are no exceptions, that traps.
auto unless_out_of_memory(const auto& work) -> decltype(work()) {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return Status(ErrorCode::kOutOfMemory, "out of memory for the GPU's commands");
  }
#else
  return work();
#endif
}

}  // namespace rushlight::gpu
