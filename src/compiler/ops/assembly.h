// Ops that put a tensor together from parts. They lower to copies, or to nothing where a part can
// be computed in its place.
#pragma once

#include "compiler/ops/elementwise.h"

namespace rushlight {

/// Any number of inputs. Attributes: dim.
extern const OpDef kConcat;
/// base, part -> base with a slice replaced. Attributes: dim, start, step.
extern const OpDef kUpdateSlice;

Value concat(Values parts, int dim);
Value update_slice(Value base, Value part, int dim, const SymInt& start, const SymInt& step = 1);
/// Adds `before` and `after` elements of `fill` along `dim`. A negative amount removes elements.
Value pad(Value x, int dim, const SymInt& before, const SymInt& after, const Operand& fill);

}  // namespace rushlight
