// The ops on int8 tensors and on quantized weights.
#pragma once

#include <array>
#include <functional>

#include "compiler/ops/quantization.h"

namespace rushlight {

extern const OpDef kIntegerLinear;
extern const OpDef kDynamicLinear;
extern const OpDef kDequantizingLinear;
extern const OpDef kGroupedIntegerLinear;
extern const OpDef kGroupedDequantizingLinear;
extern const OpDef kIntegerConv;
extern const OpDef kDequantizingTake;
extern const OpDef kIntegerPool;
extern const OpDef kLookup;

/// Where the layers above have their scales among their inputs.
inline constexpr size_t kScales = 3;
/// Where an integer layer has x's scale, with its zero point next.
inline constexpr size_t kInputScale = 5;

/// int8 values [N, ...] that stand for themselves times a scale. Each row, flattened, is cut into
/// groups, of which the last may be short; `scales` is [N, groups], in float32 or float16.
struct QuantizedWeight {
  QuantizedWeight(ConstantPtr integers, ConstantPtr group_scales, int64_t size);

  ConstantPtr values;
  ConstantPtr scales;
  int64_t group_size;
  ConstantPtr sums;
};

/// The float32 weight that it stands for.
ConstantPtr in_floats(const QuantizedWeight& weight);
/// Scales [N, groups] of any float dtype, in float16 where there are several groups and that loses
/// nothing, and otherwise in float32.
ConstantPtr narrowest_scales(const ConstantPtr& scales);

/// Whether a `linear` or `conv` with a weight of this shape can sum in integers.
bool has_integer_form(const Node& layer);

// These stand in for `layer`, a `linear`, grouped or not, a `conv` or a `take`, with no epilogue.

/// Null unless x's scale and zero point are the same throughout each row, or each image.
Value integer_layer(const Node& layer, const Quantized& x, const QuantizedWeight& weight);
/// For a `linear` or a `take`, which keeps its own x or positions.
Value dequantizing_layer(const Node& layer, const QuantizedWeight& weight);
/// The first of those two that suits x, or null if neither does.
Value quantized_layer(const Node& layer, const QuantizedWeight& weight);

/// The result of `layer`, which is given the weight in floats. If that is a `linear`, a `conv` or a
/// `take`, it gets the quantized form that its input allows.
Value with_quantized_weight(Graph& graph, const QuantizedWeight& weight,
                            const std::function<Value(Value weight)>& layer);

/// `pool`, a node with two spatial dimensions, on x quantized by `from`, giving a result in `to`.
Value integer_pool(const Node& pool, Value x, const Affine& from, const Affine& to);
/// `table` has an entry for each byte, read as unsigned.
Value lookup(Value x, const std::array<int8_t, 256>& table);

}  // namespace rushlight
