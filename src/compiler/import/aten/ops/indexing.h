// What the ops that select by masks and indices share.
#pragma once

#include "compiler/import/aten/call.h"

namespace rushlight::aten {

/// A negative index counts from the end.
inline constexpr bool kWraps = true;

/// The row-major positions of the elements of `x` that are not 0, as a vector whose size is read
/// from the data.
Value nonzero_positions(const Call& call, Value x);

}  // namespace rushlight::aten
