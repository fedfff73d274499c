// The conditions on its inputs that a program was traced under.
#pragma once

#include <vector>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/signature.h"
#include "support/json_value.h"

namespace rushlight::pt2 {

/// Reads `guards_code`, giving each guard once.
///
/// All are to be enforced, as PyTorch does. It omits those that follow from input sizes being at
/// least 2, so they do not rule out size 1. Some that remain, such as `x.shape[0] // 2 != 1`, come
/// only from its reasoning about strides, but a branch in the model leaves the very same text.
std::vector<aten::Guard> read_guards(JsonValue guards_code, const Parameters& parameters);

}  // namespace rushlight::pt2
