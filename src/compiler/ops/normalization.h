// Softmax and the norms. All but group norm are along the last dimension. The functions compute
// half-width floats in float32 and round back; a null weight or bias has no effect.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kSoftmax;
extern const OpDef kLayerNorm;
extern const OpDef kRmsNorm;
extern const OpDef kGroupNorm;

Value softmax(Value x, bool gives_log = false);
/// A softmax that gives zeros, not NaN, for a row of -infinity.
Value safe_softmax(Value x);
Value layer_norm(Value x, Value weight, Value bias, double epsilon);
Value rms_norm(Value x, Value weight, double epsilon);
Value group_norm(Value x, const SymInt& groups, Value weight, Value bias, double epsilon);
/// x [B, C, ...] as [B, groups, the elements of a group].
Value rows_of_groups(Value x, const SymInt& groups);

}  // namespace rushlight
