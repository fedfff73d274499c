#pragma once

#include <filesystem>
#include <string_view>

#include "cli/json.h"
#include "rushlight/shared.h"

namespace rushlight::cli {

/// Maps a file read-only.
SharedBytes map_file(const std::filesystem::path& path);

/// The file appears whole or not at all.
void write_json(const std::filesystem::path& path, const Json& json);

bool starts_with(std::span<const std::byte> bytes, std::string_view prefix);

/// Throws UsageError unless an output's name ends in `extension`, which has its dot.
void require_extension(const std::filesystem::path& output, std::string_view extension);

}  // namespace rushlight::cli
