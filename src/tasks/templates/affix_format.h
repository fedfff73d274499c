// Older files describe a chat by a prefix and a suffix for each role.
#pragma once

#include <string>

#include "support/json_value.h"

namespace rushlight::tasks {

/// The tree, in JSON, of a template that writes what such a "chat" describes.
std::string tree_for_affixes(JsonValue format);

}  // namespace rushlight::tasks
