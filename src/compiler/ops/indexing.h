// Reading and writing at positions given by an int64 tensor. A position outside the dimension
// fails the call. With `wraps`, a negative one counts from the end.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kTake;
extern const OpDef kGather;
extern const OpDef kScatter;
extern const OpDef kNonzero;

/// `dim` is replaced by the dimensions of `positions`, which may have any rank.
Value take(Value x, int dim, Value positions, bool wraps = false);
Value gather(Value x, int dim, Value positions);
Value scatter(Value base, int dim, Value positions, Value updates,
              Combiner combiner = Combiner::kReplace, bool wraps = false);
/// The inverse of `take`: `updates` has the shape that it would give.
Value put(Value base, int dim, Value positions, Value updates,
          Combiner combiner = Combiner::kReplace, bool wraps = false);

/// The indices [count, rank] of the true elements, of which there must be `count`.
Value nonzero(Value mask, const SymInt& count);

}  // namespace rushlight
