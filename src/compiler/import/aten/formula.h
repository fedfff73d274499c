// Reads what PyTorch recorded about sizes and dtypes.
#pragma once

#include <functional>
#include <optional>

#include "compiler/import/aten/program.h"
#include "compiler/ir/graph.h"

namespace rushlight::aten {

/// Gives the value of a kSymbol, kSizeOf or kValueOf, if it has one.
using LeafLookup = std::function<std::optional<SymInt>(const Formula& leaf)>;

/// None if a leaf has no value, or if part of the formula is not integer arithmetic.
std::optional<SymInt> evaluate(const Formula& formula, const LeafLookup& lookup);

/// Any formula as Python would compute it, as a float64 scalar of `graph`. Null if a leaf has no
/// value, or if part of it is kOther.
Value evaluate_as_real(const Formula& formula, const LeafLookup& lookup, rushlight::Graph& graph);

/// A tensor's recorded layout at the example sizes. Sizes that depend on data get stand-ins.
Strided example_layout(const TensorMeta& meta);

/// Throws Error if Rushlight lacks the dtype.
ScalarType supported_dtype(const TensorMeta& meta);

/// None unless the exponent is a constant from 0 to 63.
std::optional<SymInt> power(const SymInt& base, const SymInt& exponent);

}  // namespace rushlight::aten
