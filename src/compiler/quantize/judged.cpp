#include "compiler/quantize/judged.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/op_def.h"
#include "compiler/quantize/trial.h"

namespace rushlight {
namespace {

bool is_position(Value x) { return x.dtype() == DType::kI64 || x.dtype() == DType::kI32; }

enum class Origin : uint8_t {
  kFixed,
  kInputs,
  // A position that floats have decided, or what follows from one through no layer. A layer after
  // it, as in a mixture of experts, must be judged by its own result.
  kPicked,
};

// By id.
std::vector<Origin> origins_in(const Graph& graph) {
  std::vector<Origin> origins(graph.value_count());
  for (const Value input : graph.inputs()) origins[input.id()] = Origin::kInputs;
  for (const Node& node : graph.nodes()) {
    Origin origin = Origin::kFixed;
    bool reads_data = false;
    for (const Value x : node.inputs) {
      origin = std::max(origin, origins[x.id()]);
      reads_data |= origins[x.id()] != Origin::kFixed && !is_position(x);
    }
    if (node.op->inputs_before_epilogue > 0) origin = Origin::kInputs;
    for (const Value result : node.outputs)
      origins[result.id()] = reads_data && is_position(result) ? Origin::kPicked : origin;
  }
  return origins;
}

// A float is listed for each of its readers, since quantizing may give each a copy of its own.
Values floats_behind(Value result, const std::vector<Origin>& origins) {
  const auto is_judged = [&](Value x) {
    return is_float(x.dtype()) && origins[x.id()] != Origin::kPicked;
  };
  if (is_judged(result)) return {result};
  Values found;
  std::vector<bool> is_seen(origins.size());
  for (Values waiting = {result}; !waiting.empty();) {
    const Value x = waiting.back();
    waiting.pop_back();
    if (origins[x.id()] == Origin::kFixed || is_seen[x.id()]) continue;
    const Node* node = x.node();
    // A branch or a loop may have layers of its own, which its float results show.
    if (is_judged(x) || (is_float(x.dtype()) && !node->regions.empty())) {
      found.push_back(x);
    } else if (node != nullptr) {
      is_seen[x.id()] = true;
      waiting.insert(waiting.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  return found;
}

}  // namespace

Judged with_judged_results(Module module, size_t method) {
  const Method& own = module.methods[method];
  const std::vector<Origin> origins = origins_in(*own.graph);
  Values floats;
  std::vector<int> results;
  for (int i = 0; std::cmp_less(i, own.result_count()); ++i) {
    for (const Value x : floats_behind(own.graph->outputs()[i], origins)) {
      floats.push_back(x);
      results.push_back(i);
    }
  }
  return {with_probes(std::move(module), method, floats), results};
}

}  // namespace rushlight
