// Reads an ExecuTorch program back into ATen calls, with its delegates' parts lifted into them.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "compiler/import/aten/program.h"

namespace rushlight::pte {

bool has_signature(std::span<const std::byte> file);

/// One program for each method, by its name. Container has the meaning of the paths. Throws Error.
std::vector<aten::Program> read(const SharedBytes& file, const std::filesystem::path& path,
                                std::span<const std::filesystem::path> data_files);

}  // namespace rushlight::pte
