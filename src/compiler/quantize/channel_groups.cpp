#include "compiler/quantize/channel_groups.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/rotation.h"
#include "compiler/quantize/storage.h"
#include "support/disjoint_sets.h"

namespace rushlight {
namespace {

constexpr int kNoDim = -1;

// The dimension of its operands that a node passes on as `dim`, with any factors that it has.
int dim_before(const Node& node, int dim) {
  if (node.is(kPermute)) return node.dims("order")[dim];
  if (node.is(kSlice)) return node.dim() != dim ? dim : kNoDim;
  if (node.is(kPool)) return dim == 1 ? dim : kNoDim;
  if (node.is(kReduce)) {
    const bool is_linear = node.get<Combiner>("combiner") != Combiner::kProduct;
    return is_linear && std::ranges::count(node.dims("dims"), dim) == 0 ? dim : kNoDim;
  }
  if (node.is(kReshape)) {
    const auto inner = [](Value x, int d) { return product(part_of(x.shape(), d + 1, x.rank())); };
    const Value before = node.inputs[0], after = node.outputs[0];
    for (int d = 0; d < before.rank(); ++d) {
      if (before.size(d) == after.size(dim) && inner(before, d) == inner(after, dim)) return d;
    }
    return kNoDim;
  }
  return node.is(kMap) && !scaled_operands(node).empty() ? dim : kNoDim;
}

std::unordered_set<const Node*> layers_to_equalize(const Layers& layers,
                                                   const QuantizerConfig& settings) {
  // A weight that two layers share would have to be stored for each.
  std::vector<int> readers(layers.size());
  for (const Layer& layer : layers) ++readers[layer.weight_id];
  std::unordered_set<const Node*> chosen;
  for (const Layer& layer : layers) {
    const ConstantPtr weight = weight_of(*layer.node);
    // A dynamic convolution's noise follows each window's range, which the noise model does not
    // know.
    const bool rounds_inputs = layer.scheme == Scheme::kInt8 ||
                               (layer.scheme == Scheme::kInt8Dynamic && layer.node->is(kLinear));
    if (rounds_inputs && !layer.node->is(kTake) && layer.why_unobserved.empty() &&
        weight->dtype() == DType::kF32 && readers[layer.weight_id] == 1) {
      chosen.insert(layer.node);
    }
  }
  if (chosen.empty()) return chosen;
  // A rotation has factors of its own.
  for (const size_t i : layers_to_rotate(layers, settings)) {
    if (is_dynamic(layers[i].scheme)) chosen.erase(layers[i].node);
  }
  return chosen;
}

bool has_weight_along(const Channels& result) {
  const Node* node = result.x.node();
  if (node == nullptr) return false;
  if (node->is(kConv)) return result.dim == 1;
  return (node->is(kLinear) || node->is(kLayerNorm) || node->is(kRmsNorm)) &&
         result.dim == result.x.rank() - 1;
}

class GroupFinder {
 public:
  GroupFinder(const Graph& graph, const Layers& layers, const QuantizerConfig& settings)
      : graph_(graph),
        uses_(count_uses(graph)),
        layers_(layers_to_equalize(layers, settings)),
        // Another runtime would scale the gate in an op of its own, with its own rounding.
        scales_gates_(!settings.storage),
        facts_(graph.value_count()),
        sets_(graph.value_count()) {
    for (const Value x : int8_activations_of(graph, layers, settings, nullptr).results)
      facts_[x.id()].is_stored_in_int8 = true;
    for (const Node& node : graph.nodes()) find_moves(node);
    for (const Node& node : std::views::reverse(graph.nodes())) {
      if (is_live(node, uses_)) visit(node);
    }
  }

  std::vector<ChannelGroup> groups() {
    using enum FactorCost;
    std::map<int, ChannelGroup> groups;
    std::unordered_set<int> refused;
    const auto add = [&](Value x) {
      const Facts& facts = facts_[x.id()];
      if (facts.readers == 0) return;
      ChannelGroup& group = groups[sets_.find(x.id())];
      const Channels member = {x, facts.dim};
      const bool is_shared = facts.readers < uses_[x.id()];
      if (facts.dim == kNoDim || (is_shared && (facts.is_stored_in_int8 || facts.is_summed))) {
        refused.insert(sets_.find(x.id()));
        return;
      }
      if (facts.is_stored_in_int8 || facts.is_read_by_layer) group.quantized.push_back(member);
      if (facts.is_carried) return group.carriers.push_back(x.node());
      if (facts.is_gated) return group.gated_sources.push_back(member);
      group.sources.push_back(member);
      const bool folds = !is_shared && has_weight_along(member);
      group.cost = std::max(group.cost, folds                    ? kNothing
                                        : facts.is_moved_in_int8 ? kStep
                                                                 : kMultiplication);
    };
    std::ranges::for_each(graph_.inputs(), add);
    for (const Node& node : graph_.nodes()) {
      std::ranges::for_each(node.outputs, add);
      if (layers_.contains(&node)) groups[sets_.find(node.inputs[0].id())].layers.push_back(&node);
    }
    for (const Channels& product : gated_) {
      ChannelGroup& before = groups[sets_.find(scaled_operands(*product.x.node())[0].id())];
      before.gated.push_back(product);
      for (const Node* layer : groups[sets_.find(product.x.id())].layers) {
        if (std::ranges::count(before.layers_beyond, layer) == 0)
          before.layers_beyond.push_back(layer);
      }
    }
    std::vector<ChannelGroup> found;
    for (auto& [id, group] : groups) {
      if (!refused.contains(id) && !group.quantized.empty()) found.push_back(std::move(group));
    }
    return found;
  }

 private:
  struct Facts {
    int readers = 0;   // That take it with factors.
    int dim = kNoDim;  // If they agree.
    bool is_carried = false;
    bool is_gated = false;
    bool is_read_by_layer = false;
    bool is_summed = false;
    bool is_stored_in_int8 = false;
    // Some of its elements are those of another tensor in int8.
    bool is_moved_in_int8 = false;
  };

  void find_moves(const Node& node) {
    const auto is_int8 = [&](Value x) {
      return facts_[x.id()].is_stored_in_int8 || facts_[x.id()].is_moved_in_int8;
    };
    // Factors are taken back to the parts of a concatenation, but not through a selection.
    const bool moves = node.is(kConcat) ? std::ranges::any_of(node.inputs, is_int8)
                                        : is_selection(node) && (is_int8(node.inputs[0]) ||
                                                                 node.inputs[0].made_by(kConcat));
    if (moves) facts_[node.outputs[0].id()].is_moved_in_int8 = true;
  }

  void read(Value x, int dim) {
    Facts& facts = facts_[x.id()];
    facts.dim = facts.readers++ == 0 || facts.dim == dim ? dim : kNoDim;
  }

  void visit(const Node& node) {
    if (layers_.contains(&node)) {
      read(node.inputs[0], input_channels(node).dim);
      facts_[node.inputs[0].id()].is_read_by_layer = true;
      return;
    }
    if (node.outputs.size() != 1) return;
    const int id = node.outputs[0].id();
    if (facts_[id].readers < uses_[id] || facts_[id].dim == kNoDim) return;
    const int dim = dim_before(node, facts_[id].dim);
    if (dim == kNoDim) return;
    const Values operands = scaled_operands(node);
    if (scales_gates_ && channel_gate(node, dim)) {
      facts_[id].is_gated = true;
      gated_.push_back({node.outputs[0], dim});
      return read(operands[0], dim);
    }
    facts_[id].is_carried = true;
    for (const Value x : operands) {
      read(x, dim);
      facts_[x.id()].is_summed |= operands.size() > 1;
      sets_.join(x.id(), id);
    }
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::unordered_set<const Node*> layers_;
  bool scales_gates_;
  std::vector<Facts> facts_;
  DisjointSets sets_;
  std::vector<Channels> gated_;  // From the last to the first.
};

}  // namespace

Channels input_channels(const Node& layer) {
  return {layer.inputs[0], layer.is(kConv) ? 1 : layer.inputs[0].rank() - 1};
}

std::vector<Channels> channels_of(const Values& values, const Graph& graph, const Layers& layers) {
  std::vector<int> dims(graph.value_count(), kNoDim);
  for (const Layer& layer : layers) {
    const Node& node = *layer.node;
    if (!node.is(kTake) && &node.inputs[0].graph() == &graph)
      dims[node.inputs[0].id()] = input_channels(node).dim;
  }
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const int after = node.outputs.size() == 1 ? dims[node.outputs[0].id()] : kNoDim;
    if (after == kNoDim) continue;
    const bool is_alike = node.is(kMap) || node.is(kConcat) || node.is(kSlice);
    for (const Value x : node.inputs) {
      if (dims[x.id()] == kNoDim) dims[x.id()] = is_alike ? after : dim_before(node, after);
    }
  }
  std::vector<Channels> found;
  for (const Value x : values) {
    if (dims[x.id()] != kNoDim) found.push_back({x, dims[x.id()]});
  }
  return found;
}

Values scaled_operands(const Node& node) {
  if (!node.is(kMap)) return {node.inputs[0]};
  if (const Value x = unary_operand(node.outputs[0], ScalarOp::kRelu)) return {x};
  const auto are_whole = [](const std::vector<Leaf>& leaves) {
    return std::ranges::count_if(leaves, [](const Leaf& leaf) {
      return leaf.tensor && activation_behind(leaf.tensor) == leaf.tensor;
    });
  };
  if (node.inputs.size() != 2) return {};
  if (are_whole(operands_of(&node, ScalarOp::kAdd)) == 2) return node.inputs;
  // Of a product with a gate that is broadcast, the other operand has the factors.
  if (are_whole(operands_of(&node, ScalarOp::kMul)) != 1) return {};
  return {node.inputs[activation_behind(node.inputs[0]) == node.inputs[0] ? 0 : 1]};
}

std::optional<size_t> channel_gate(const Node& node, int dim) {
  if (operands_of(&node, ScalarOp::kMul).empty()) return std::nullopt;
  const Values scaled = scaled_operands(node);
  if (scaled.size() != 1) return std::nullopt;
  const size_t position = node.inputs[0] == scaled[0] ? 1 : 0;
  const Value gate = unexpanded(node.inputs[position]);
  return gate.size(dim) == scaled[0].size(dim) ? std::optional(position) : std::nullopt;
}

std::vector<ChannelGroup> find_channel_groups(const Graph& graph, const Layers& layers,
                                              const QuantizerConfig& settings) {
  return GroupFinder(graph, layers, settings).groups();
}

}  // namespace rushlight
