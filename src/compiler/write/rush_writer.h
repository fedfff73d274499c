// Writes a planned program as a .rush file. The same program always gives the same bytes.
#pragma once

#include <filesystem>

#include "compiler/lower/lowered.h"

namespace rushlight {

void write_rush_file(const LoweredProgram& program, const std::filesystem::path& path);
/// Aligned to kAlignment.
SharedBytes write_rush_bytes(const LoweredProgram& program);

}  // namespace rushlight
