// Operators that a model's author has defined with `torch.library`. They become calls by name.
#pragma once

#include "compiler/import/aten/op_table.h"

namespace rushlight::aten {

/// The row for a target that is in none of PyTorch's own namespaces. Otherwise null.
const Op* custom_op_for(const std::string& target);

}  // namespace rushlight::aten
