#include "compiler/interchange/network/storage.h"

#include "compiler/interchange/network/operators.h"
#include "compiler/ir/rewrite.h"

namespace rushlight::network {

Int8Activations with_int8_layer_outputs(const Graph& graph, const Layers& layers,
                                        const QuantizerConfig& settings, const Ranges* ranges) {
  Int8Activations storage = {activations_in_int8(graph, layers, settings, ranges)};
  const std::vector<int> uses = count_uses(graph);
  std::unordered_map<const Node*, Value> results;
  for (const Layer& layer : layers) {
    if (needs_calibration(layer)) results[layer.node] = layer.node->outputs[0];
  }
  for (const Node& node : graph.nodes()) {
    if (!clamp_of(node) || uses[node.inputs[0].id()] != 1) continue;
    const auto found = results.find(node.inputs[0].node());
    if (found != results.end()) found->second = node.outputs[0];
  }
  for (const Node& node : graph.nodes()) {
    if (const auto found = results.find(&node); found != results.end())
      storage.results.push_back(found->second);
  }
  return storage;
}

}  // namespace rushlight::network
