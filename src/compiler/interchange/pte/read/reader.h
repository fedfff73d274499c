// Reads an ExecuTorch program back into ATen calls, with its delegates' parts lifted into them.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "compiler/import/aten/program.h"

namespace rushlight::pte {

bool has_signature(std::span<const std::byte> file);

/// Returns a program for each method. See Container for the meaning of the paths. Throws Error.
std::vector<aten::Program> read(const SharedBytes& file, const std::filesystem::path& path,
                                std::span<const std::filesystem::path> data_files);

}  // namespace rushlight::pte
