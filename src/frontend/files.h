#pragma once

#include <filesystem>
#include <string_view>

#include "frontend/json.h"
#include "rushlight/compiler.h"
#include "support/bytes.h"

namespace rushlight {

/// The file appears whole or not at all.
void write_text(const std::filesystem::path& path, std::string_view text);
void write_json(const std::filesystem::path& path, const Json& json);

/// Throws UsageError unless an output's name ends in `extension`, which has its dot.
void require_extension(const std::filesystem::path& output, std::string_view extension);
/// Throws UsageError unless the extension is that of a compiled model.
FileFormat output_format(const std::filesystem::path& output);

}  // namespace rushlight
