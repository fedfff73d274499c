// The conditions on its inputs that a program was traced under.
#pragma once

#include <vector>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/json.h"
#include "compiler/import/pt2/signature.h"

namespace rushlight::pt2 {

/// Reads `guards_code`, giving each guard once.
std::vector<aten::Guard> read_guards(Json guards_code, const Parameters& parameters);

}  // namespace rushlight::pt2
