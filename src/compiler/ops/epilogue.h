// What `linear`, `conv` and their quantized forms share: the inputs x, weight and bias, and an
// epilogue.
//
// The epilogue is the attributes `expression` and `sizes`. Its input 0 is the op's own result,
// which has the bias's dtype, and its further inputs follow the op's own.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

inline constexpr size_t kWeight = 1;
inline constexpr size_t kBias = 2;

/// Checks the bias and the epilogue of a node whose own result has `shape`.
Type infer_with_epilogue(const Node& node, Inference& rules, const Shape& shape);

/// The same where x, weight and bias are of one dtype, or else the weight is a narrower float.
Type infer_unquantized(const Node& node, Inference& rules, const Shape& shape);

/// The node's epilogue as a map of its own over `result`.
Value apply_epilogue(const Node& node, Value result);

/// `bias`, or zeros for each output channel of `weight` if it is null.
Value bias_or_zeros(Value bias, Value weight);

}  // namespace rushlight
