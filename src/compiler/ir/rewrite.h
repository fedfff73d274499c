// The one way that passes change a graph: by building a new one, node by node.
//
// A rule sees each node with its operands already rewritten, so it can match on their producers in
// the new graph and return something better. It never has to delete: what it leaves unread is
// dropped by the next rewrite. Each rewrite is linear in the size of the graph.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "compiler/ir/graph.h"

namespace rushlight {

/// How often each value is read by a live node or as an output, by id. A node is live if it has an
/// effect or a result that is read.
std::vector<int> count_uses(const Graph& graph);
bool is_live(const Node& node, const std::vector<int>& uses);
bool has_effect(const Node& node);

/// Symbols that have turned out to equal something else, by name.
using Substitutions = std::unordered_map<std::string, SymInt>;

/// A node on its way from the old graph to the new one.
struct Site {
  /// Its inputs belong to the new graph, and it has no outputs yet.
  Node node;
  const Node& original;
  Graph& graph;
  /// Applied to every later node.
  Substitutions& substitutions;
  /// How many readers each value of the new graph has inherited from the old one, by id.
  const std::vector<int>& readers;

  /// Whether a value of the new graph has no second reader. This may decide whether a rewrite is
  /// profitable, but never whether it is correct.
  bool is_used_once(Value value) const {
    return value.id() >= std::ssize(readers) || readers[value.id()] <= 1;
  }
};

/// What takes the place of a node's results. With nothing, or a null value, `site.node` is kept.
struct Replacement {
  Replacement() = default;
  Replacement(Values all) : results(std::move(all)) {}
  Replacement(Value one) {
    if (one) results = {one};
  }

  std::optional<Values> results;
};

using Rule = std::function<Replacement(Site& site)>;

/// Applies `rule` to each live node, in regions too. An Error gains the node's source.
GraphPtr rewrite(const Graph& graph, const Rule& rule);

}  // namespace rushlight
