// Runs nodes at compile time, on the reference kernels.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

/// Whether the runtime has a reference kernel of the op's name.
bool has_reference_kernel(const OpDef& op);

/// Whether `evaluate` can run the op.
bool can_evaluate(const OpDef& op);

/// The results of `node`, whose sizes are all constant, on `operands`. Small results are computed
/// now. A large one is a lazy constant, and is computed only when the file is written.
std::vector<ConstantPtr> evaluate(const Node& node, const std::vector<ConstantPtr>& operands,
                                  const std::vector<Type>& results);

}  // namespace rushlight
