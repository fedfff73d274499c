#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kAttention;
extern const OpDef kInt8Attention;

/// Scaled dot-product attention over the last two dimensions. Leading dimensions and `mask`, which
/// may be null, broadcast; k and v may have fewer heads than q. A query that is masked from every
/// key gives `masked_row`: 0 in PyTorch's own op, NaN where a model spells attention out.
Value attention(Value q, Value k, Value v, Value mask, bool is_causal, double scale,
                double masked_row = 0);

}  // namespace rushlight
