// The part of a recurrent layer that must run one step after another.
#pragma once

#include "compiler/ir/op_def.h"
#include "format/cell.h"

namespace rushlight {

extern const OpDef kRecurrence;

/// `bias` and `projection` may be null. Half-width floats are computed in float32.
Value recurrence(Cell cell, Value gate_inputs, Value weight, Value bias, Value state,
                 Value projection);

}  // namespace rushlight
