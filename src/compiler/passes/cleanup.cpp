// The passes that treat every op alike.
#include <bit>
#include <unordered_map>

#include "compiler/ir/hash.h"
#include "compiler/ir/rewrite.h"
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

bool is_same_computation(const Node& a, const Node& b) {
  if (a.op != b.op || a.inputs != b.inputs) return false;
  if (!a.is(kConstant)) return a.attributes == b.attributes;
  return same_constant(*a.get<ConstantPtr>("value"), *b.get<ConstantPtr>("value"));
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
      if (&earlier.outputs[0].graph() == &site.graph && is_same_computation(earlier, node))
        return earlier.outputs;
    }
    const Values& results = site.graph.add(std::move(site.node));
    seen.emplace(hash, results[0].node());
    return results;
  });
}

GraphPtr decompose(const Graph& graph, const std::function<bool(const Node&)>& is_chosen) {
  return rewrite(graph, [&](Site& site) {
    const auto definition = site.node.op->decompose;
    return definition != nullptr && is_chosen(site.original) ? definition(site.node) : Value();
  });
}

}  // namespace rushlight
