// Matrix products. The functions compute half-width floats in float32 and round back.
#pragma once

#include "compiler/ops/kernel_op.h"

namespace rushlight {

extern const OpDef kMatmul;
extern const OpDef kLinear;
extern const OpDef kGroupedLinear;

/// Also the type rule of its quantized forms.
Type infer_linear(const NodeOp::Layer& op, Inference& rules);

/// torch.matmul: vectors are allowed, and leading dimensions broadcast.
Value matmul(Value a, Value b);
/// The int32 product of int8 matrices whose leading sizes are equal.
Value byte_matmul(Value a, Value b);
/// The same from exact products of floats. `as_floats` converts an operand to float32.
Value byte_matmul_in_floats(Value a, Value b, Value (*as_floats)(Value));
/// `bias` may be null.
Value linear(Value x, Value weight, Value bias);
/// Each row of float32 x [R, K] times the one of weights [E, N, K] that experts [R] picks.
Value grouped_linear(Value x, Value weights, Value experts);

}  // namespace rushlight
