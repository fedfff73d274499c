// Ops that compare elements to find positions. A NaN counts as larger than any number.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kSort;
extern const OpDef kSearch;
extern const OpDef kNms;

/// The positions along `dim` of the first `count` elements in sorted order. Equal elements keep
/// their order.
Value sorted_positions(Value x, int dim, bool is_descending, const SymInt& count);

/// For each value, how many elements of `sorted` are less than it, or with `after_equals` are not
/// greater. `sorted` is one ascending vector, or has such a line for each line of `values`.
Value search(Value sorted, Value values, bool after_equals);

/// 1 for each box that non-maximum suppression keeps, and 0 for the others. `boxes` is [4, N], in
/// order of falling score.
Value nms_survivors(Value boxes, double threshold);

}  // namespace rushlight
