// A whole program: its methods, and the state that they keep between calls.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace rushlight {

/// A tensor that methods update, such as a KV cache.
struct State {
  std::string name;
  ConstantPtr initial;
  /// The dimension whose rows take memory only once a call reaches them. Lowering finds it.
  std::optional<int> growing_dim = {};
};

/// Makes a state hold its first `reach` rows, and binds a symbol to how many it holds.
struct Growth {
  int state;
  SymInt reach;
  SymInt rows;
};

/// A graph and its signature.
///
/// The graph's inputs are the caller's, then one for each of `states`. Its outputs are the results,
/// then the final contents of each of `mutated_inputs`, then those of each of `states`.
struct Method {
  std::string name;
  GraphPtr graph;
  /// Each size of these inputs is a constant, or a symbol that no other size binds.
  std::vector<std::string> input_names;
  std::vector<int> mutated_inputs;
  /// Positions in Module::states.
  std::vector<int> states;
  std::string call_structure;
  /// Each happens as soon as its reach is known.
  std::vector<Growth> growths = {};

  size_t result_count() const {
    return graph->outputs().size() - mutated_inputs.size() - states.size();
  }
};

struct Module {
  std::vector<Method> methods;
  std::vector<State> states;
};

}  // namespace rushlight
