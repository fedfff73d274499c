// The page that `rushlight inspect --html` writes.
#pragma once

#include <string>
#include <string_view>

#include "frontend/json.h"

namespace rushlight::cli {

/// page.html, with its style and its scripts in it.
extern const std::string_view kPageTemplate;

/// `report` is as types.d.ts declares it.
std::string page_showing(const Json& report);

}  // namespace rushlight::cli
