// The "dim" and "keepdim" arguments, which every reduction reads in the same way.
#pragma once

#include "compiler/import/aten/call.h"

namespace rushlight::aten {

/// No dims, and an empty list of them, both mean all.
Dims reduced_dims(const Call& call);
/// Drops `dims`, in which `result` has size 1, unless the call keeps them.
Value apply_keepdim(const Call& call, Value result, const Dims& dims);

}  // namespace rushlight::aten
