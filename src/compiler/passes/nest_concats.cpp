#include <algorithm>
#include <unordered_map>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/passes/passes.h"

namespace rushlight {

GraphPtr nest_concats(const Graph& graph) {
  struct Joined {
    Values parts;
    Value whole;
  };
  // The latest concatenation that starts with each value, by its id.
  std::unordered_map<int, Joined> latest;
  return rewrite(graph, [&](const Site& site) -> Value {
    const Node& node = site.node;
    if (!node.is(kConcat)) return {};
    Joined& earlier = latest[node.inputs[0].id()];
    Values parts = node.inputs;
    const bool extends =
        earlier.whole && earlier.parts.size() < parts.size() &&
        std::ranges::equal(earlier.parts, std::span(parts).first(earlier.parts.size())) &&
        earlier.whole.node()->dim() == node.dim();
    if (extends) {
      parts.erase(parts.begin() + 1, parts.begin() + std::ssize(earlier.parts));
      parts[0] = earlier.whole;
    }
    earlier = {node.inputs, site.graph.add(kConcat, std::move(parts), node.attributes)};
    return earlier.whole;
  });
}

}  // namespace rushlight
