// The passes that spell a graph out in the plain operators that other runtimes have.
#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// A tensor of x's rank that broadcasts to it, and is as small as its views show it can be.
Value unbroadcast(Value x);

/// Leaves one scalar op in each map, and nothing broadcast beyond what that op needs: a map has the
/// shape that its operands, without their `expand`, broadcast to.
GraphPtr split_maps(const Graph& graph);

/// Writes silu, hardsigmoid and hypot with simpler functions. Maps must have been split.
GraphPtr spell_out_functions(const Graph& graph);

/// Writes each recurrent layer of a fixed length step by step, and gate by gate.
GraphPtr unroll_recurrences(const Graph& graph);

}  // namespace rushlight
