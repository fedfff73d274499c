// Reduces the settings of transformers' image processors to the steps that Preprocessor takes.
#pragma once

#include <optional>
#include <string>

#include "support/json_value.h"

namespace rushlight::tasks {

/// The "pixel_steps" of a task.json, which docs/images.md describes, for a processor's own JSON.
/// Without `channels`, the settings decide between grey and colour. Throws for a class or a setting
/// whose meaning is not known.
std::string pixel_steps(JsonValue processor, std::optional<int64_t> channels = {});

}  // namespace rushlight::tasks
