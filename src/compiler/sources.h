// Reads the files that are to be compiled, whichever container each is.
#pragma once

#include "rushlight/compiler.h"

namespace rushlight {

namespace aten {
struct MethodSource;
}

std::vector<aten::MethodSource> read_methods(std::span<const ModelSource> sources,
                                             const CompileOptions& options);

}  // namespace rushlight
