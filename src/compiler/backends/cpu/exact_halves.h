#pragma once

#include "compiler/ir/module.h"

namespace rushlight {

/// Many float32 checkpoints were trained in float16, and so hold nothing finer. This stores such a
/// weight in float16 if it is large and may meet only a few rows, whose time goes to reading it.
/// The products stay the same.
void halve_exact_weights(Module& module);

}  // namespace rushlight
