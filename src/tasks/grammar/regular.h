// Operations on the expressions of a grammar that are regular: those without a rule for JSON
// values.
#pragma once

#include <span>
#include <vector>

#include "tasks/grammar/grammar.h"

namespace rushlight::tasks {

struct DfaState {
  struct Edge {
    uint8_t low;
    uint8_t high;
    size_t target;
  };

  bool accepts = false;
  std::vector<Edge> edges;
};

/// The automaton starts in the first state.
Expr from_dfa(Grammar& grammar, std::span<const DfaState> states);

Expr intersect(Grammar& grammar, Expr a, Expr b);
Expr subtract(Grammar& grammar, Expr a, Expr b);

/// A text that fits `text`, and then the first occurrence of `delimiter`.
Expr delimited(Grammar& grammar, Expr text, std::string_view delimiter);

}  // namespace rushlight::tasks
