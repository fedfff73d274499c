// The page that `rushlight inspect --html` writes.
#pragma once

#include <string>
#include <string_view>

#include "frontend/json.h"

namespace rushlight::cli {

/// Returns a self-contained HTML page. types.d.ts declares the fields of `report`.
std::string page_showing(const Json& report);

}  // namespace rushlight::cli
