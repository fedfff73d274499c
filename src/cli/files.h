#pragma once

#include <filesystem>
#include <string_view>

#include "cli/json.h"
#include "compiler/sources.h"

namespace rushlight::cli {

using rushlight::map_file;

/// The file appears whole or not at all.
void write_text(const std::filesystem::path& path, std::string_view text);
void write_json(const std::filesystem::path& path, const Json& json);

bool starts_with(std::span<const std::byte> bytes, std::string_view prefix);

/// Throws UsageError unless an output's name ends in `extension`, which has its dot.
void require_extension(const std::filesystem::path& output, std::string_view extension);
/// Throws UsageError unless the extension is that of a compiled model.
FileFormat output_format(const std::filesystem::path& output);

}  // namespace rushlight::cli
