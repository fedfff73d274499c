#pragma once

#include "compiler/lower/backend.h"
#include "compiler/lower/lowered.h"

namespace rushlight {

/// Turns each method's graph into kernel calls. Views become strides, and a copy is made only
/// where a kernel or an output cannot take the strides that it would get. Working memory is not
/// yet planned.
LoweredProgram lower(const Module& module, const Backend& backend);

}  // namespace rushlight
