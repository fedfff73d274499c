// A float32 weight that lies in a checkpoint as half-width floats, and is widened as it is read.
#pragma once

#include "compiler/ir/constant.h"

namespace rushlight {

/// A float16 or bfloat16 constant in float32. A float32 one is returned as it is.
ConstantPtr in_float32(const ConstantPtr& weight);
/// The same for a graph, where passes expect a small constant to be stored.
ConstantPtr widened_weight(const ConstantPtr& weight);

}  // namespace rushlight
