// A walk backwards finds the values of which only one slice is ever read. A rewrite then builds the
// nodes that make them once more, at that slice, on just its positions.
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/views.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

bool is_linear_layer(const Node& node) {
  return node.is(kLinear) || node.is(kIntegerLinear) || node.is(kDequantizingLinear);
}

bool is_any_attention(const Node& node) { return node.is(kAttention) || node.is(kInt8Attention); }

// By an input's index, its dimension whose positions give those of a dimension of the results.
using FollowingInputs = std::map<size_t, int>;

// The dimension of a reshape's operand that stays whole as `dim`.
std::optional<FollowingInputs> through_reshape(const Node& node, int dim) {
  const Value x = node.inputs[0], y = node.outputs[0];
  const SymInt outer = product(part_of(y.shape(), 0, dim));
  for (int own = 0; own < x.rank(); ++own) {
    if (x.size(own) == y.size(dim) && product(part_of(x.shape(), 0, own)) == outer)
      return FollowingInputs{{0, own}};
  }
  return std::nullopt;
}

// Nothing, unless the node computes each position of `dim` apart from the others.
std::optional<FollowingInputs> inputs_following(const Node& node, int dim) {
  const bool is_row = dim < node.outputs[0].rank() - 1;
  FollowingInputs inputs;
  if (node.is(kMap) && !node.inputs.empty()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) inputs[i] = dim;
  } else if (node.is(kPermute)) {
    inputs[0] = node.dims("order")[dim];
  } else if (node.is(kReshape)) {
    return through_reshape(node, dim);
  } else if (node.is(kExpand)) {
    if (node.inputs[0].size(dim) == node.outputs[0].size(dim)) inputs[0] = dim;
  } else if ((node.is(kSlice) && node.dim() != dim) ||
             (is_row && (node.is(kLayerNorm) || node.is(kRmsNorm) || node.is(kQuantizeRows)))) {
    inputs[0] = dim;
  } else if (is_row && is_linear_layer(node)) {
    inputs[0] = dim;
    if (node.is(kIntegerLinear)) inputs[kInputScale] = inputs[kInputScale + 1] = dim;
    for (size_t i = node.op->inputs_before_epilogue; i < node.inputs.size(); ++i) inputs[i] = dim;
  } else if (is_any_attention(node) && dim == 2) {
    inputs[0] = dim;
    const bool has_mask = node.inputs.size() == (node.is(kAttention) ? 4 : 6);
    if (has_mask) inputs[node.inputs.size() - 1] = dim;
  } else {
    return std::nullopt;
  }
  return inputs;
}

// What is read of a value: the positions of `slice` along `dim`, or with no slice all of it.
struct Reading {
  const Node* slice = nullptr;
  int dim = 0;

  bool operator==(const Reading&) const = default;
};

void include(std::optional<Reading>& all, const Reading& more) {
  all = !all || *all == more ? more : Reading();
}

struct Narrowing {
  Reading results;
  FollowingInputs inputs;
};

std::unordered_map<const Node*, Narrowing> find_narrowings(const Graph& graph) {
  std::vector<std::optional<Reading>> readings(graph.value_count());
  for (const Value output : graph.outputs()) readings[output.id()] = Reading();
  std::unordered_map<const Node*, Narrowing> found;
  std::unordered_set<const Node*> worthwhile;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    std::optional<Reading> results;
    if (has_effect(node)) results = Reading();
    for (const Value output : node.outputs) {
      if (const auto& reading = readings[output.id()]) include(results, *reading);
    }
    if (!results) continue;
    std::vector<Reading> needs(node.inputs.size());
    if (auto inputs = results->slice ? inputs_following(node, results->dim) : std::nullopt) {
      for (const auto& [input, dim] : *inputs) needs[input] = {results->slice, dim};
      if (is_linear_layer(node) || is_any_attention(node)) worthwhile.insert(results->slice);
      found[&node] = {*results, std::move(*inputs)};
    } else if (node.is(kSlice) && node.get<SymInt>("step") == 1) {
      needs[0] = {&node, node.dim()};
    }
    for (size_t i = 0; i < needs.size(); ++i) include(readings[node.inputs[i].id()], needs[i]);
  }
  std::erase_if(found, [&](const auto& x) { return !worthwhile.contains(x.second.results.slice); });
  return found;
}

struct WholeNode {
  const Node* node;
  const Narrowing* narrowing;
};

// `nodes` are all that only `cut` needs, in order.
Value narrowed(const std::vector<WholeNode>& nodes, const Node& cut, Graph& graph) {
  const auto& start = cut.get<SymInt>("start");
  const auto& length = cut.get<SymInt>("length");
  // Its checks then name its own line.
  graph.add(cut);
  std::unordered_map<int, Value> parts;  // By the id of the whole.
  for (const auto& [whole, narrowing] : nodes) {
    graph.set_source(whole->source);
    Node node = {whole->op, whole->inputs, whole->attributes};
    for (const auto& [input, dim] : narrowing->inputs) {
      Value& part = parts[whole->inputs[input].id()];
      node.inputs[input] = part ? part : slice(whole->inputs[input], dim, start, length);
    }
    if (node.is(kReshape) || node.is(kExpand))
      node.set("shape", with_size(whole->outputs[0].shape(), narrowing->results.dim, length));
    if (is_any_attention(node) && node.integer("causal") != 0)
      node.set("causal_offset", node.get<SymInt>("causal_offset") + start);
    const Values& results = graph.add(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) parts[whole->outputs[i].id()] = results[i];
  }
  return parts.at(cut.inputs[0].id());
}

}  // namespace

GraphPtr hoist_slices(const Graph& graph) {
  const std::unordered_map<const Node*, Narrowing> narrowings = find_narrowings(graph);
  std::unordered_map<const Node*, std::vector<WholeNode>> waiting;  // By their slice.
  return rewrite(graph, [&](Site& site) -> Replacement {
    if (const auto found = narrowings.find(&site.original); found != narrowings.end()) {
      const Values& whole = site.graph.add(std::move(site.node));
      waiting[found->second.results.slice].push_back({whole[0].node(), &found->second});
      return whole;
    }
    const auto nodes = waiting.find(&site.original);
    return nodes != waiting.end() ? narrowed(nodes->second, site.node, site.graph) : Value();
  });
}

}  // namespace rushlight
