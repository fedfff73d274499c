// The definition of every scalar op, and the evaluation of expressions one element at a time.
#pragma once

#include <optional>
#include <span>

#include "base/index.h"
#include "format/attributes.h"
#include "runtime/kernel.h"

namespace rushlight::reference {

/// An op on real operands, other than a leaf, cast or `where`. A comparison gives 0 or 1.
double apply_real(ScalarOp op, double a, double b, double c);

/// The same for integer operands of `dtype`, before wrapping. Empty on a division by zero.
std::optional<int64_t> apply_integer(ScalarOp op, DType dtype, int64_t a, int64_t b, int64_t c);

/// The failure that an empty result above stands for.
Status division_by_zero();

/// Joins two widened values of `dtype`. A mean is summed; the caller divides.
Scalar combine(Combiner combiner, DType dtype, Scalar total, Scalar next);

/// Evaluates a non-empty expression. Empty on an integer division by zero.
std::optional<Scalar> evaluate(ExpressionView terms, std::span<const Scalar> inputs,
                               std::span<const int64_t> sizes);

/// The same for the elements at `index` of the formula's inputs.
std::optional<Scalar> evaluate_at(const Op::Formula& formula, const Index& index);

/// Stores `value` at `index` of the layer's output, through the epilogue if there is one.
Status finish_element(const Op::Layer& op, const Index& index, Scalar value);

}  // namespace rushlight::reference
