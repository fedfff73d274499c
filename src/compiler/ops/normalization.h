// Composites along the last dimension. The functions compute half-width floats in float32 and
// round back; a null weight or bias has no effect.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kSoftmax;    ///< x. Attributes: log.
extern const OpDef kLayerNorm;  ///< x, weight, bias. Attributes: epsilon.
extern const OpDef kRmsNorm;    ///< x, weight. Attributes: epsilon.

Value softmax(Value x, bool gives_log = false);
/// A softmax that gives zeros, not NaN, for a row of -infinity.
Value safe_softmax(Value x);
Value layer_norm(Value x, Value weight, Value bias, double epsilon);
Value rms_norm(Value x, Value weight, double epsilon);

}  // namespace rushlight
