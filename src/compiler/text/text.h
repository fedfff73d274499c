// The text form of a graph, for IR dumps and tests. tests/cpp/compiler/parse.h reads it back.
//
//   symbol s0 in [1, 64] example 2 stage 0
//   graph(%0: float32[s0, 2]) {
//     %1: float32[2] = constant() {value = float32[2](0.5, 2)}
//     %2: float32[s0, 1] = reduce(%0) {combiner = max, dims = [1]} at("head", "Pool", "net.py:7")
//     %3: float32[s0, 1] = map(%2) {expression = <t2 = add($0, float32(1)); mul(t2, t2)>}
//     return %3, %1
//   }
//
// In an expression, $0 is an input and #0 one of the sizes. Regions follow their node, as graphs.
// Empty attributes are not printed.
#pragma once

#include <string>

#include "compiler/ir/graph.h"

namespace rushlight {

std::string print(const Graph& graph);

}  // namespace rushlight
