// Scalar expressions as shader source.
#pragma once

#include "compiler/backends/gpu/shader.h"

namespace rushlight::gpu {

/// "float", "int", or for 64 bits "uvec2": a GPU need have no 64-bit types, so an int64 is two
/// words, with arithmetic of its own, and is never narrowed. A float64 is only ever moved.
std::string_view type_of(DType dtype);

std::string literal(DType dtype, Scalar value);
std::string float_literal(double value);

/// What joins two elements. A mean is summed.
ScalarOp op_of(Combiner combiner);

/// One op on operands of `dtype`, other than a leaf or a cast.
std::string scalar_op(ScalarOp op, DType dtype, std::span<const std::string> operands);

/// Whether float64 is confined to terms that read no input, which the host works out.
bool can_evaluate(ExpressionView terms);

/// Defines `evaluate`, with an argument for each of `inputs`. With no terms it gives the first.
void add_evaluate(ShaderBuilder& shader, ExpressionView terms, std::span<const DType> inputs,
                  const Shape& sizes);

}  // namespace rushlight::gpu
