#pragma once

#include "compiler/interchange/pte/write/contents.h"
#include "compiler/ir/module.h"

namespace rushlight::pte {

/// Turns a legalized method into instructions. Its constants and states go to `contents`.
AssembledMethod assemble(const Method& method, const std::vector<State>& states,
                         Contents& contents);

}  // namespace rushlight::pte
