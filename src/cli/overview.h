// What `rushlight inspect` prints.
#pragma once

#include <string>

#include "rushlight/program.h"

namespace rushlight::cli {

/// The file's sizes and plans. `name` stands for it.
std::string overview_of(const Program& program, std::string_view name);
/// Its signature, steps, partitions, fusions and copies, and where its bytes go.
std::string overview_of(const MethodInfo& method);

}  // namespace rushlight::cli
