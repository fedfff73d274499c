// What `linear`, `conv` and their quantized forms share. format/operands.h calls each a Layer.
#pragma once

#include "compiler/ops/kernel_op.h"

namespace rushlight {

inline constexpr size_t kWeight = 1;
inline constexpr size_t kBias = 2;

/// The type of a formula whose inputs have `shape`. `dtypes` are those of the inputs before its
/// own.
Type infer_formula(const NodeOp::Formula& formula, const Shape& shape, std::vector<DType> dtypes,
                   Inference& rules);

/// Checks all but the geometry of a layer whose own result has `shape`.
Type infer_layer(const NodeOp::Layer& op, const Shape& shape, Inference& rules);

/// An int8 weight, and its scales for groups of this size.
void check_quantized_weight(Value weight, Value scales, int64_t group_size, Inference& rules);

/// The node's epilogue as a map of its own over `result`.
Value apply_epilogue(const Node& node, Value result);

/// `bias`, or zeros for each output channel of `weight` if it is null.
Value bias_or_zeros(Value bias, Value weight);

}  // namespace rushlight
