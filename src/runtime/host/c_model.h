// What the C API of the tasks shares with that of the runtime.
#pragma once

#include <optional>

#include "base/array.h"
#include "rushlight/host.h"
#include "rushlight/model.h"
#include "rushlight/rushlight.h"

// In order of dependence, so that they are destroyed in reverse.
struct rushlight_model {
  rushlight::Block copy{rushlight::heap_allocator()};
  rushlight::Array<rushlight_op> ops{rushlight::heap_allocator()};
  std::optional<rushlight::Model> model;
  rushlight::Array<rushlight::TensorView> inputs{rushlight::heap_allocator()};
  /// `max_outputs` for each method.
  rushlight::Array<std::span<std::byte>> buffers{rushlight::heap_allocator()};
  size_t max_outputs = 0;
};

namespace rushlight {

/// Keeps a failure's message for rushlight_last_error.
rushlight_status reported(const Status& status);

}  // namespace rushlight
