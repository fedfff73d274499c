#include "compiler/partition/outline.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/control.h"
#include "compiler/partition/phases.h"

namespace rushlight {
namespace {

using ClaimIndices = std::unordered_map<const Node*, size_t>;

// Leaves out the nodes that are dead, or are fused into a claim that is in `indices`.
Phases schedule_claims(const Graph& graph, std::span<const Claim> claims,
                       const ClaimIndices& indices) {
  std::vector<bool> is_needed(graph.value_count());
  std::vector<bool> is_claimed(graph.value_count());
  for (const Value output : graph.outputs()) is_needed[output.id()] = true;
  for (const auto& [node, index] : indices) is_claimed[claims[index].result.id()] = true;
  std::vector<Task> live;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const Claim* claim = indices.contains(&node) ? &claims[indices.at(&node)] : nullptr;
    // Any later node may use the size that an `item` binds, so that is a fence.
    Task task = {&node, claim != nullptr ? Side::kDevice : Side::kHost, {}, {}, node.is(kItem)};
    for (const Value x : claim != nullptr ? Values{claim->result} : node.outputs) {
      if (is_needed[x.id()] && (claim != nullptr || !is_claimed[x.id()]))
        task.outputs.push_back(x.id());
    }
    if (task.outputs.empty() && !has_effect(node)) continue;
    for (const Value x : claim != nullptr ? claim->inputs : node.inputs)
      is_needed[task.inputs.emplace_back(x.id())] = true;
    live.push_back(std::move(task));
  }
  Phases phases;
  for (Task& task : std::views::reverse(live)) phases.add(std::move(task));
  return phases;
}

}  // namespace

GraphPtr outline(const Graph& graph, std::span<const Claim> claims, const EmitCall& emit_call,
                 const Keep& keep) {
  ClaimIndices indices;
  for (size_t i = 0; i < claims.size(); ++i) indices[claims[i].node] = i;
  // Giving a phase back to the host merges it with its two neighbours, and leaves the members of
  // every other phase as they are. So one round finds all the phases that are not worthwhile.
  const auto is_worthwhile = [&](const Task& task) {
    return task.side == Side::kDevice && claims[indices.at(task.node)].is_worthwhile;
  };
  const Phases greedy = schedule_claims(graph, claims, indices);
  for (const std::vector<Task>& phase : greedy.tasks()) {
    if (std::ranges::any_of(phase, is_worthwhile)) continue;
    for (const Task& task : phase) indices.erase(task.node);
  }
  const Phases phases = schedule_claims(graph, claims, indices);

  // For each value, how many tasks have run when it is last read.
  std::vector<size_t> last_use(graph.value_count());
  size_t count = 0;
  for (const Task& task : phases.tasks() | std::views::join) {
    ++count;
    for (const int input : task.inputs) last_use[input] = count;
  }
  for (const Value output : graph.outputs()) last_use[output.id()] = SIZE_MAX;

  GraphCopier copier(graph);
  size_t emitted = 0;
  const std::function<void(std::span<const size_t>)> emit = [&](std::span<const size_t> members) {
    Values outputs;
    for (const size_t member : members) {
      const Value result = claims[member].result;
      if (last_use[result.id()] > emitted + members.size()) outputs.push_back(result);
    }
    if (emit_call(members, outputs, copier)) {
      emitted += members.size();
    } else {
      emit(members.first(members.size() / 2));
      emit(members.subspan(members.size() / 2));
    }
  };
  for (const std::vector<Task>& phase : phases.tasks()) {
    std::vector<size_t> members;
    for (const Task& task : phase) {
      if (task.side == Side::kDevice) {
        members.push_back(indices.at(task.node));
        continue;
      }
      Node copy = *task.node;
      keep(*task.node, copy);
      copier.add(std::move(copy));
      ++emitted;
    }
    if (!members.empty()) emit(members);
  }
  copier.graph->set_outputs(copier.copies_of(graph.outputs()));
  return copier.graph;
}

}  // namespace rushlight
