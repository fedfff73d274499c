// Parses the text form of compiler/text/text.h, so that a test of a pass is text in and text out.
#pragma once

#include <string_view>

#include "compiler/ir/graph.h"

namespace rushlight {

/// The types of results may be left out. Throws Error with the line number.
GraphPtr parse_graph(std::string_view text);

}  // namespace rushlight
