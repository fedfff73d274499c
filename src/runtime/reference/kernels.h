// The reference kernels, which define the ops of format/operands.h.
//
// They take any strides, compute in double or int64, and use neither threads nor scratch memory.
#pragma once

#include "runtime/kernel.h"

namespace rushlight::reference {

#define RUSHLIGHT_DECLARE(name, Name, ...) Status name(const Op::Name& op);
RUSHLIGHT_KERNEL_OPS(RUSHLIGHT_DECLARE)
#undef RUSHLIGHT_DECLARE

}  // namespace rushlight::reference
