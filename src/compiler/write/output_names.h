#pragma once

#include <string>
#include <vector>

#include "compiler/ir/module.h"

namespace rushlight {

/// A result in a dict, a named tuple or a dataclass has its path, such as "logits" or "states.0".
/// Any other is "output_" and its position.
std::vector<std::string> names_of_results(const Method& method, size_t count);

}  // namespace rushlight
