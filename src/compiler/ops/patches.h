// Cutting a tensor into overlapping pieces, and adding such pieces back together.
#pragma once

#include "compiler/ops/spatial.h"

namespace rushlight {

/// x [B, C, ...] -> [B, C, taps..., windows...], with zeros for the padding.
Value patches(Value x, const Shape& window, const WindowParams& params);

/// Joins dimensions `dim` and `dim + 1` into one, in which element j of piece i is added at
/// `i * step + j`. The pieces' length must be constant.
Value overlap_add(Value pieces, int dim, int64_t step);

}  // namespace rushlight
