// Passes that move a view from a layer's activations to its weight, where it costs nothing.
#include <algorithm>
#include <unordered_map>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/passes.h"
#include "format/panels.h"

namespace rushlight {
namespace {

// A weight that another node reads would be stored twice. So would one that two methods rearrange
// differently, which is why no choice here looks at the number of rows.
bool is_rearrangeable(const Node& layer, const std::vector<int>& uses) {
  const Value weight = layer.inputs[kWeight];
  return layer.get<Expression>("expression").empty() && constant_of(weight) != nullptr &&
         constant_of(layer.inputs[kBias]) != nullptr && uses[weight.id()] == 1;
}

// The dimension of `x` that holds the channels of a convolution or a pool, or -1.
int channel_dim_of(Value x) {
  constexpr int kMaxSteps = 4;
  const Node* permutation = x.made_by(kPermute);
  if (permutation != nullptr) x = permutation->inputs[0];
  for (int i = 0; i < kMaxSteps && x.made_by(kMap) != nullptr && !x.node()->inputs.empty(); ++i)
    x = x.node()->inputs[0];
  if (x.made_by(kConv) == nullptr && x.made_by(kPool) == nullptr) return -1;
  return permutation != nullptr ? inverse(permutation->dims("order"))[1] : 1;
}

Value flatten_channels_last(const Site& site) {
  // Beside a larger weight the copy is negligible, and reordering would only slow the compiler.
  constexpr int64_t kMaxWeights = int64_t{4} << 20;
  if (product(site.node.inputs[kWeight].shape()).value() > kMaxWeights) return {};
  const Value flat = site.node.inputs[0];
  if (flat.made_by(kReshape) == nullptr || !site.is_used_once(flat)) return {};
  const Value x = flat.node()->inputs[0];
  const int dim = channel_dim_of(x);
  if (dim < 0) return {};
  const Shape features = part_of(x.shape(), dim, x.rank());
  if (!is_static(features) || product(features) != flat.size(-1) || features[0] == flat.size(-1))
    return {};
  Node layer = site.node;
  const Value weight = layer.inputs[kWeight];
  const Value unflattened = reshape(weight, joined({weight.size(0)}, features));
  layer.inputs[0] = reshape(move_dim(x, dim, x.rank() - 1), flat.shape());
  layer.inputs[kWeight] = reshape(move_dim(unflattened, 1, unflattened.rank() - 1), weight.shape());
  return site.graph.add(std::move(layer)).front();
}

// 0 or 1, if `node` takes that half of the last dimension, in whole panels. Otherwise -1.
int half_taken_by(const Node& node) {
  if (!node.is(kSlice) || node.dim() != node.inputs[0].rank() - 1) return -1;
  const auto& length = node.get<SymInt>("length");
  if (node.get<SymInt>("step") != 1 || length * 2 != node.inputs[0].size(-1) ||
      floor_mod(length, kPanelWidth) != 0) {
    return -1;
  }
  return node.get<SymInt>("start") == 0 ? 0 : node.get<SymInt>("start") == length ? 1 : -1;
}

}  // namespace

GraphPtr flatten_in_memory_order(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  return rewrite(graph, [&](const Site& site) {
    const Node& node = site.original;
    const bool suits =
        node.is(kLinear) && &node.inputs[0].graph() == &graph && is_rearrangeable(node, uses);
    return suits ? flatten_channels_last(site) : Value();
  });
}

GraphPtr split_gated_layers(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  // For each layer, a bit for each half of its result that a map reads.
  std::unordered_map<const Node*, int> halves;
  for (const Node& node : graph.nodes()) {
    for (const Value x : node.is(kMap) ? node.inputs : Values()) {
      const int half = x.node() != nullptr && uses[x.id()] == 1 ? half_taken_by(*x.node()) : -1;
      if (half >= 0) halves[x.node()->inputs[0].node()] |= 1 << half;
    }
  }
  return rewrite(graph, [&](const Site& site) -> Value {
    if (!site.node.is(kSlice)) return {};
    const Value whole = site.original.inputs[0];
    const auto found = halves.find(whole.made_by(kLinear));
    if (found == halves.end() || found->first == nullptr || found->second != 3 ||
        uses[whole.id()] != 2 || !is_rearrangeable(*whole.node(), uses)) {
      return {};
    }
    Node layer = *site.node.inputs[0].node();
    for (const size_t operand : {kWeight, kBias}) {
      layer.inputs[operand] = slice(layer.inputs[operand], 0, site.node.get<SymInt>("start"),
                                    site.node.get<SymInt>("length"));
    }
    return site.graph.add(std::move(layer)).front();
  });
}

}  // namespace rushlight
