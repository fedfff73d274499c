// Matrix products. The functions compute half-width floats in float32 and round back.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

/// a [..., M, K], b [..., K, N], with equal leading sizes.
extern const OpDef kMatmul;
/// x [..., K], weight [N, K], bias [N], epilogue inputs. Attributes: expression, sizes.
extern const OpDef kLinear;

/// Checks x and the weight of a `linear` or of a quantized one, and gives its result's shape.
Shape linear_shape(const Node& node, Inference& rules);

/// torch.matmul: vectors are allowed, and leading dimensions broadcast.
Value matmul(Value a, Value b);
/// `bias` may be null.
Value linear(Value x, Value weight, Value bias);

}  // namespace rushlight
