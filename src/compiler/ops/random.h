// Random numbers. They are an elementwise hash of a seed, so every backend gives the same ones.
#pragma once

#include "compiler/ir/op_def.h"

namespace rushlight {

/// Gives an int64 of rank 0 that counts how often any such node has run since the last reset.
/// Lowering keeps the count in a state, which a program without these nodes does not have.
extern const OpDef kSeed;
extern const OpDef kRandom;

// Each call of these draws afresh on every run. The floats are of compute_dtype(dtype).

/// int64, with every value equally likely.
Value random_bits(Graph& graph, const Shape& shape);
/// In [0, 1), and exact in `dtype`, so that no cast rounds one up to 1.
Value random_uniform(Graph& graph, DType dtype, const Shape& shape);
/// Of mean 1, and never 0 or infinite.
Value random_exponential(Graph& graph, DType dtype, const Shape& shape);
/// Of mean 0 and variance 1.
Value random_normal(Graph& graph, DType dtype, const Shape& shape);

}  // namespace rushlight
