// The passes that remove work without changing how the rest is done.
#include <algorithm>
#include <bit>
#include <unordered_map>

#include "compiler/ir/hash.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/views.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

uint64_t hash_of(const Node& node) {
  uint64_t hash = rushlight::hash_of(node.op->name);
  for (const Value input : node.inputs) hash = mix(hash, static_cast<uint64_t>(input.id()));
  const KernelArguments arguments(node);
  for (const SymInt& integer : arguments.integers) hash = mix(hash, integer.hash());
  for (const double real : arguments.reals) hash = mix(hash, std::bit_cast<uint64_t>(real));
  for (const Term& term : arguments.expression) {
    hash = mix(mix(hash, static_cast<uint64_t>(term.op)),
               static_cast<uint64_t>(term.immediate.integer()));
  }
  return node.is(kConstant) ? rushlight::hash_of(*node.get<ConstantPtr>("value")) : hash;
}

bool same_work(const Node& a, const Node& b) {
  if (a.op != b.op || a.inputs != b.inputs) return false;
  if (!a.is(kConstant)) return a.attributes == b.attributes;
  return same_constant(*a.get<ConstantPtr>("value"), *b.get<ConstantPtr>("value"));
}

// The matrix, if `x` is one constant matrix however often it is broadcast.
Value constant_matrix(Value x) {
  if (const Node* expanded = x.made_by(kExpand)) x = expanded->inputs[0];
  const ConstantPtr whole = constant_of(x);
  if (whole == nullptr && !(is_dequantized_constant(x) && is_static(x.shape()))) return {};
  const std::vector<int64_t> compact =
      whole != nullptr ? without_broadcast(whole)->shape() : values_of(x.shape());
  if (std::any_of(compact.begin(), compact.end() - 2, [](int64_t size) { return size != 1; }))
    return {};
  while (x.rank() > 2) x = select(x, 0, 0);
  return x;
}

Value product_as_linear(const Node& node) {
  const Value b = node.inputs[1];
  const Value matrix = constant_matrix(b);
  if (!matrix) return {};
  return linear(node.inputs[0], transpose(expand(matrix, {b.size(-2), b.size(-1)}), 0, 1), {});
}

// A linear layer does not care how its rows are grouped, so it can give the final shape itself.
Value reshape_before_linear(const Site& site) {
  const Value x = site.node.inputs[0];
  const auto& shape = site.node.get<Shape>("shape");
  const Node* layer = x.made_by(kLinear);
  if (layer == nullptr || !site.is_used_once(x) || layer->inputs.size() > kLinear.own_inputs ||
      shape.empty() || shape.back() != x.size(-1) || x.size(-1) == 0) {
    return {};
  }
  Node moved = *layer;
  moved.inputs[0] = reshape(layer->inputs[0], with_size(shape, static_cast<int>(shape.size()) - 1,
                                                        layer->inputs[0].size(-1)));
  return site.graph.add(std::move(moved)).front();
}

Value simplified(const Site& site) {
  const Node& node = site.node;
  if (node.is(kMatmul)) return product_as_linear(node);
  if (node.is(kPermute)) return permute(node.inputs[0], node.dims("order"));
  if (node.is(kExpand)) return expand(node.inputs[0], node.get<Shape>("shape"));
  if (node.is(kSlice)) {
    return slice(node.inputs[0], node.dim(), node.get<SymInt>("start"), node.get<SymInt>("length"),
                 node.get<SymInt>("step"));
  }
  if (!node.is(kReshape)) return {};
  const Value moved = reshape_before_linear(site);
  return moved ? moved : reshape(node.inputs[0], node.get<Shape>("shape"));
}

}  // namespace

GraphPtr remove_dead_nodes(const Graph& graph) {
  return rewrite(graph, [](Site&) { return Replacement(); });
}

GraphPtr merge_common_nodes(const Graph& graph) {
  std::unordered_multimap<uint64_t, const Node*> seen;
  return rewrite(graph, [&](Site& site) -> Replacement {
    const Node& node = site.node;
    if (node.op->has_effect || node.op->is_random || !node.regions.empty()) return {};
    const uint64_t hash = hash_of(node);
    for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
      const Node& earlier = *entry->second;
      if (&earlier.outputs[0].graph() == &site.graph && same_work(earlier, node))
        return earlier.outputs;
    }
    const Values& results = site.graph.add(std::move(site.node));
    seen.emplace(hash, results[0].node());
    return results;
  });
}

GraphPtr simplify(const Graph& graph) { return rewrite(graph, simplified); }

GraphPtr decompose(const Graph& graph, const std::function<bool(const Node&)>& is_chosen) {
  return rewrite(graph, [&](Site& site) {
    const auto definition = site.node.op->decompose;
    return definition != nullptr && is_chosen(site.original) ? definition(site.node) : Value();
  });
}

}  // namespace rushlight
