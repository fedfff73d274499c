// The ops between float32 and int8. The int8 passes of passes/passes.h match them, and those that
// remain become maps. format/quantization.h has the arithmetic.
#pragma once

#include "compiler/ir/constant.h"
#include "compiler/ir/op_def.h"
#include "format/quantization.h"

namespace rushlight {

/// float32 x, and a float32 scale and zero point of its shape -> int8.
extern const OpDef kQuantize;
/// int8 x, and the same two -> float32.
extern const OpDef kDequantize;
extern const OpDef kQuantizeRows;

/// A tensor in int8, with a scale and a zero point that are broadcast to its shape.
struct Quantized {
  Value values;
  Value scale;
  Value zero_point;

  explicit operator bool() const { return static_cast<bool>(values); }
};

/// The scale and the zero point broadcast to x.
Quantized quantize(Value x, Value scale, Value zero_point);
Quantized quantize(Value x, const Affine& affine);
/// With `factors`, it is the rotated rows that the result stands for.
Quantized quantize_rows(Value x, const ConstantPtr& factors = nullptr);
/// The same, with each image of x [B, C, H, W] as one row.
Quantized quantize_images(Value x);
Value dequantize(const Quantized& x);
Value dequantize(Value values, const Affine& affine);

/// Null unless `x` is made by `dequantize`.
Quantized dequantize_operands(Value x);
/// The parameters of a `quantize` or `dequantize` node, if they are per-tensor constants and the
/// scale is positive.
std::optional<Affine> uniform_affine(const Node& node);
std::optional<Affine> uniform_affine(Value scales, Value zero_points);

/// Whether `x` is a dequantized constant, or is made of such by views and concatenation.
bool is_dequantized_constant(Value x);

/// Whether each element of the node's result is one of its first operand's, chosen in a way that
/// quantizing would not change: a view, a lookup of rows, or a maximum pool.
bool is_selection(const Node& node);

}  // namespace rushlight
