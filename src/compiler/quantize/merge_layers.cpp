#include "compiler/quantize/merge_layers.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/nibbles.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/integer.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// More would hold many results at once that are not needed yet.
constexpr size_t kMostSiblings = 4;

using Siblings = std::vector<const Node*>;
using WeightSet = std::vector<const Constant*>;

// Null unless it has scaled nibbles.
const Constant* nibbles_in(Value x) {
  const ConstantPtr weight = constant_of(x);
  return weight != nullptr && factors_of(*weight) != nullptr ? weight.get() : nullptr;
}

WeightSet weights_of(const Siblings& layers) {
  WeightSet weights;
  for (const Node* layer : layers) weights.push_back(nibbles_in(layer->inputs[kWeight]));
  return weights;
}

QuantizedWeight stacked_weight(const Siblings& layers) {
  std::vector<ConstantPtr> nibbles, multipliers, scales;
  for (const Node* layer : layers) {
    const ScaledNibbles& factors = *factors_of(*nibbles_in(layer->inputs[kWeight]));
    nibbles.push_back(factors.nibbles);
    multipliers.push_back(factors.multipliers);
    scales.push_back(constant_of(layer->inputs[kScales]));
  }
  const auto stored = [](std::vector<ConstantPtr> parts) {
    return stored_constant(stacked_rows(std::move(parts))->read());
  };
  return {product_of({stacked_rows(nibbles), stored(multipliers)}), stored(scales),
          row_width(*nibbles[0])};
}

class LayerMerger {
 public:
  void survey(const Graph& graph) {
    std::map<int, Siblings> by_input;
    for (const Node& node : all_nodes(graph)) {
      const bool may_merge = node.is(kIntegerLinear) && &node.inputs[0].graph() == &graph &&
                             nibbles_in(node.inputs[kWeight]) != nullptr &&
                             constant_of(node.inputs[kBias]) != nullptr;
      if (may_merge) by_input[node.inputs[0].id()].push_back(&node);
      for (const Value x : may_merge ? Values() : node.inputs) {
        if (const Constant* weight = nibbles_in(x)) companies_[weight].insert(WeightSet{weight});
      }
    }
    for (const auto& [input, layers] : by_input) {
      for (const Node* layer : layers) siblings_[layer] = layers;
      for (const Constant* weight : weights_of(layers))
        companies_[weight].insert(weights_of(layers));
    }
  }

  GraphPtr merge(const Graph& graph) {
    std::map<const Node*, Value> wholes;  // By the first of the siblings.
    return rewrite(graph, [&](const Site& site) -> Value {
      const auto found = siblings_.find(&site.original);
      if (found == siblings_.end() || !can_merge(found->second)) return {};
      const Siblings& layers = found->second;
      Value& whole = wholes[layers[0]];
      if (!whole) whole = merged_layer(site, layers);
      SymInt start;
      for (size_t i = 0; layers[i] != &site.original; ++i)
        start = start + layers[i]->outputs[0].size(-1);
      return slice(whole, whole.rank() - 1, start, site.original.outputs[0].size(-1));
    });
  }

 private:
  bool can_merge(const Siblings& layers) const {
    return layers.size() > 1 && layers.size() <= kMostSiblings &&
           std::ranges::all_of(weights_of(layers), [&](const Constant* weight) {
             return companies_.at(weight).size() == 1;
           });
  }

  Value merged_layer(const Site& site, const Siblings& layers) {
    const WeightSet key = weights_of(layers);
    if (!stacks_.contains(key)) stacks_.emplace(key, stacked_weight(layers));
    const QuantizedWeight& weight = stacks_.at(key);
    Values biases;
    for (const Node* layer : layers)
      biases.push_back(constant(site.graph, constant_of(layer->inputs[kBias])));
    Node merged = site.node;
    merged.inputs[kWeight] = constant(site.graph, weight.values);
    merged.inputs[kBias] = concat(biases, 0);
    merged.inputs[kScales] = constant(site.graph, weight.scales);
    merged.inputs[kScales + 1] = constant(site.graph, weight.sums);
    return site.graph.add(std::move(merged)).front();
  }

  std::map<const Node*, Siblings> siblings_;
  // For each weight, the sets that it is read in. With several, it would be stored for each.
  std::map<const Constant*, std::set<WeightSet>> companies_;
  std::map<WeightSet, QuantizedWeight> stacks_;
};

}  // namespace

void merge_sibling_layers(Module& module) {
  std::vector<std::pair<Method*, GraphPtr>> graphs;
  LayerMerger merger;
  for (Method& method : module.methods) {
    const auto has_nibbles = [](const Node& node) {
      return std::ranges::any_of(node.inputs, nibbles_in);
    };
    if (std::ranges::none_of(all_nodes(*method.graph), has_nibbles)) continue;
    merger.survey(*graphs.emplace_back(&method, merge_common_nodes(*method.graph)).second);
  }
  for (const auto& [method, graph] : graphs) method->graph = fold_constants(*merger.merge(*graph));
}

}  // namespace rushlight
