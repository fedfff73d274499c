#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// One `gelu` or `gelu_tanh`, if `node` ends that formula in float32, however its products and its
/// polynomial are grouped. Otherwise null.
Value match_gelu(const Node& node);

}  // namespace rushlight
