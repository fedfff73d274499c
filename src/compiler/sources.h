// Reads the files that are to be compiled, whichever container each is.
#pragma once

#include "rushlight/compiler.h"

namespace rushlight {

namespace aten {
struct MethodSource;
}

std::vector<aten::MethodSource> read_methods(std::span<const ModelSource> sources,
                                             const CompileOptions& options);

/// What the user should hear about the methods themselves: that one was exported in training mode.
std::vector<std::string> notes_on_sources(std::span<const aten::MethodSource> methods);

}  // namespace rushlight
