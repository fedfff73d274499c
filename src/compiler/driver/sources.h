// Reads the files that are to be compiled, whichever container each is.
#pragma once

#include "rushlight/compiler.h"
#include "support/file_stamps.h"

namespace rushlight {

namespace aten {
struct MethodSource;
}

/// Adds to `stamps` the files that it maps.
std::vector<aten::MethodSource> read_methods(std::span<const ModelSource> sources,
                                             const CompileOptions& options, FileStamps& stamps);

/// Warnings about the methods themselves, such as that one was exported in training mode.
std::vector<std::string> notes_on_sources(std::span<const aten::MethodSource> methods);

}  // namespace rushlight
