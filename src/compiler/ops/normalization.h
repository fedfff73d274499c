// Composites along the last dimension. The functions compute half-width floats in float32 and
// round back; a null weight or bias has no effect.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kSoftmax;
extern const OpDef kLayerNorm;
extern const OpDef kRmsNorm;

Value softmax(Value x, bool gives_log = false);
/// A softmax that gives zeros, not NaN, for a row of -infinity.
Value safe_softmax(Value x);
Value layer_norm(Value x, Value weight, Value bias, double epsilon);
Value rms_norm(Value x, Value weight, double epsilon);

}  // namespace rushlight
