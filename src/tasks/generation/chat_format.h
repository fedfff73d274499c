#pragma once

#include <span>
#include <string>

#include "rushlight/generator.h"
#include "support/json_value.h"

namespace rushlight::tasks {

/// The prompt for the assistant's next message. `format` is the "chat" of a file's settings.
std::string format_chat(JsonValue format, std::span<const Message> messages);

}  // namespace rushlight::tasks
