#pragma once

#include "compiler/ir/graph.h"

namespace rushlight {

/// Copies nodes into a new graph that has the old graph's inputs. It serves the transformations
/// that `rewrite` cannot express, because they reorder nodes or change the graph's outputs.
struct GraphCopier {
  /// Given a `position`, the new graph has one more input there.
  explicit GraphCopier(const Graph& old, std::optional<size_t> position = {},
                       const Type& extra = {})
      : copies(old.value_count()) {
    for (size_t i = 0; i <= old.inputs().size(); ++i) {
      if (i == position) graph->add_input(extra);
      if (i < old.inputs().size())
        copies[old.inputs()[i].id()] = graph->add_input(old.inputs()[i].type());
    }
  }

  /// Its inputs have these types in place of the old ones.
  GraphCopier(const Graph& old, const std::vector<Type>& inputs) : copies(old.value_count()) {
    for (size_t i = 0; i < inputs.size(); ++i)
      copies[old.inputs()[i].id()] = graph->add_input(inputs[i]);
  }

  Values copies_of(Values values) const {
    for (Value& value : values) value = copies[value.id()];
    return values;
  }

  /// Appends a node whose inputs and outputs are the old graph's, and returns its copy.
  const Node& add(Node node) {
    const Values originals = node.outputs;
    node.inputs = copies_of(node.inputs);
    graph->set_source(node.source);
    const Values& results = graph->add(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) copies[originals[i].id()] = results[i];
    return graph->nodes().back();
  }

  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  Values copies;  ///< Indexed by the id of the old graph's value.
};

}  // namespace rushlight
