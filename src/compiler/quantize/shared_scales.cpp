#include "compiler/quantize/shared_scales.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/ops/assembly.h"
#include "compiler/ops/quantization.h"
#include "support/disjoint_sets.h"

namespace rushlight {
namespace {

// Two of a tensor's eight bits. A layer that reads the concatenation would lose them anyway, so
// only the tensor's other readers are worse off.
constexpr float kMaxWidening = 4;

// For each concatenation, the stored values that it is made of and the one that is made of it,
// perhaps through selections.
std::vector<Values> joined_values(const Graph& graph, const Values& stored) {
  std::vector<bool> is_stored(graph.value_count());
  for (const Value x : stored) is_stored[x.id()] = true;
  std::vector<Values> origins(graph.value_count());
  std::vector<Values> joins;
  for (const Node& node : graph.nodes()) {
    if (node.outputs.size() != 1) continue;
    const Value x = node.outputs[0];
    const size_t moved = node.is(kConcat) ? node.inputs.size() : is_selection(node) ? 1 : 0;
    Values members;
    for (const Value input : std::span(node.inputs).first(moved)) {
      for (const Value origin : origins[input.id()]) {
        if (std::ranges::count(members, origin) == 0) members.push_back(origin);
      }
    }
    if (is_stored[x.id()]) members.push_back(x);
    if (members.size() > 1 && (node.is(kConcat) || is_stored[x.id()])) joins.push_back(members);
    origins[x.id()] = is_stored[x.id()] ? Values{x} : std::move(members);
  }
  return joins;
}

// Of some tensors that have one scale.
struct SharedRange {
  float low = 0;
  float high = 0;
  float finest_scale = INFINITY;  // That any of them would have alone.

  static SharedRange of(const Affine& own) {
    return {dequantized(INT8_MIN, own.scale, own.zero_point),
            dequantized(INT8_MAX, own.scale, own.zero_point), own.scale};
  }
  SharedRange with(const SharedRange& other) const {
    return {std::min(low, other.low), std::max(high, other.high),
            std::min(finest_scale, other.finest_scale)};
  }
  Affine qparams() const { return affine_spanning(low, high); }
};

}  // namespace

void share_scales(const Graph& graph, const Values& stored, Ranges& ranges) {
  DisjointSets sets(graph.value_count());
  std::map<int, SharedRange> shared;  // For each set of several values.
  for (const Values& members : joined_values(graph, stored)) {
    SharedRange all;
    for (const Value x : members) {
      const auto found = shared.find(sets.find(x.id()));
      all = all.with(found != shared.end() ? found->second : SharedRange::of(ranges.of(x).value()));
    }
    if (all.qparams().scale > kMaxWidening * all.finest_scale) continue;
    for (const Value x : members) sets.join(x.id(), members[0].id());
    shared[sets.find(members[0].id())] = all;
  }
  for (const Value x : stored) {
    if (const auto found = shared.find(sets.find(x.id())); found != shared.end())
      ranges.set(x, found->second.qparams());
  }
}

}  // namespace rushlight
