// Says what a file is when it is not a `.pt2`, and how to get one.
#pragma once

#include <string_view>

#include "support/zip.h"

namespace rushlight::pt2 {

/// Throws the Error for a file that is not a zip archive.
[[noreturn]] void reject_file(std::string_view contents);

/// Throws the Error for a zip archive that holds no exported program.
[[noreturn]] void reject_archive(const ZipArchive& zip);

}  // namespace rushlight::pt2
