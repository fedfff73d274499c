#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kBag;

/// The result is of compute_dtype(table's). `weights` may be null.
Value bag(Value table, Value positions, Value bounds, Value weights, Combiner combiner,
          const SymInt& padding);

}  // namespace rushlight
