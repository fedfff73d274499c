// Constants, and the ops that only rearrange elements. The functions add the least that is needed:
// nothing for a view that changes nothing, and one node for two reshapes or two permutes.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

extern const OpDef kConstant;  ///< Attributes: value.
extern const OpDef kReshape;   ///< Attributes: shape.
extern const OpDef kPermute;   ///< Attributes: order.
extern const OpDef kSlice;     ///< Attributes: dim, start, length, step (which may be negative).
extern const OpDef kExpand;    ///< Attributes: shape, of the operand's rank.
extern const OpDef
    kAsStrided;  ///< Attributes: shape, strides, offset, all in the row-major operand.

Value constant(Graph& graph, ConstantPtr value);
/// Null unless `x` is a constant.
ConstantPtr constant_of(Value x);

Value reshape(Value x, const Shape& shape);
Value permute(Value x, const Dims& order);
Value slice(Value x, int dim, const SymInt& start, const SymInt& length, const SymInt& step = 1);
/// Adds leading dimensions as needed.
Value expand(Value x, const Shape& shape);
Value as_strided(Value x, const Strided& layout);

Value flatten(Value x);
Value unsqueeze(Value x, int dim);
Value squeeze(Value x, int dim);
Value transpose(Value x, int first, int second);
Value move_dim(Value x, int from, int to);
/// One position of `dim`, which is dropped.
Value select(Value x, int dim, const SymInt& index);
Value flip(Value x, int dim);
/// A vector as a tensor of `rank` dimensions that runs along `dim`, ready to broadcast.
Value along(Value vector, int dim, int rank);

/// The shape that both broadcast to. A size broadcasts only if it is the constant 1; `expand`
/// checks at run time that other sizes agree.
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// `wanted` with a size of -1 filled in, so that it has as many elements as `old`.
Shape resolve_shape(Shape wanted, Shape old);
Shape with_size(Shape shape, int dim, const SymInt& size);
/// Sizes `begin` to `end`.
Shape part_of(const Shape& shape, int begin, int end);
Shape joined(Shape first, const Shape& second);

/// The demands that a slice makes of its operand. update_slice makes them too.
void require_slice_in_bounds(Inference& rules, const SymInt& size, const SymInt& start,
                             const SymInt& length, const SymInt& step);

}  // namespace rushlight
