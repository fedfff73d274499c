#pragma once

#include <string_view>

#include "compiler/ir/source_location.h"

namespace rushlight::pt2 {

/// Parses a node's metadata. Either text may be empty or malformed, which leaves parts empty.
SourceLocation read_source(std::string_view nn_module_stack, std::string_view stack_trace);

}  // namespace rushlight::pt2
