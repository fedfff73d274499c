#include "compiler/partition/assign.h"

#include <algorithm>

#include <fmt/core.h>

#include "compiler/ops/assembly.h"
#include "compiler/ops/control.h"
#include "compiler/ops/random.h"
#include "compiler/partition/cost.h"
#include "compiler/partition/phases.h"

namespace rushlight {
namespace {

bool computes(const Node& node) {
  return !node.outputs.empty() && !node.is(kConstant) && node.op->view == nullptr;
}

// The connected components of device nodes within a phase. Each is named by one of its values' ids.
class Clusters {
 public:
  Clusters(const Graph& graph, const Assignment& assignment)
      : roots_(roots_of(graph)), parents_(graph.value_count(), -1) {
    Phases phases;
    for (const Node& node : graph.nodes()) {
      if (!computes(node) && !is_fence(node)) continue;
      Task task = {&node, executor_of(node, assignment.side_of(node)), {}, {}, is_fence(node)};
      for (const Value input : node.inputs) task.inputs.push_back(root(input).id());
      for (const Value output : node.outputs) task.outputs.push_back(output.id());
      const int phase = phases.add(task);
      if (task.side == Side::kHost) continue;

      const int cluster = node.outputs[0].id();
      for (const Value output : node.outputs) parents_[output.id()] = cluster;
      for (const Value input : node.inputs) {
        if (phases.phase_of(root(input).id()) == phase) parents_[of(input)] = cluster;
      }
    }
  }

  Value root(Value value) const { return roots_[value.id()]; }

  /// The cluster that computes a value, or -1.
  int of(Value value) {
    int id = root(value).id();
    if (parents_[id] < 0) return -1;
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

 private:
  Values roots_;
  std::vector<int> parents_;
};

struct Estimate {
  double saved = 0;
  double spent = kSubmissionTime;
};

std::unordered_map<int, Estimate> estimate_clusters(const Graph& graph,
                                                    std::span<const Side> state_homes,
                                                    Clusters& clusters) {
  const size_t state_count = state_homes.size();
  std::unordered_map<int, Estimate> estimates;
  std::unordered_set<int64_t> transfers;
  const int first_state = static_cast<int>(graph.inputs().size() - state_count);
  const auto read = [&](Value value, int reader) {
    const Value root = clusters.root(value);
    const int writer = clusters.of(value);
    const bool is_state = root.node() == nullptr && root.id() >= first_state;
    if (is_state && reader >= 0 && state_homes[root.id() - first_state] == Side::kDevice)
      estimates[reader].saved += transfer_time(root);
    if ((writer < 0) == (reader < 0) || is_state || root.made_by(kConstant) != nullptr) return;
    const int cluster = std::max(writer, reader);
    if (transfers.insert(int64_t{cluster} << 32 | root.id()).second)
      estimates[cluster].spent += transfer_time(writer < 0 ? root : value);
  };
  for (const Node& node : graph.nodes()) {
    if (!computes(node) && !is_fence(node)) continue;
    const int cluster = node.outputs.empty() ? -1 : clusters.of(node.outputs[0]);
    if (cluster >= 0) estimates[cluster].saved += time_saved(node);
    for (const Value input : node.inputs) read(input, cluster);
  }
  for (const Value output : std::span(graph.outputs()).first(graph.outputs().size() - state_count))
    read(output, -1);
  for (size_t i = 0; i < state_count; ++i) {
    const Value output = std::span(graph.outputs()).last(state_count)[i];
    if (state_homes[i] == Side::kDevice && clusters.of(output) >= 0)
      estimates[clusters.of(output)].saved += transfer_time(output);
  }
  return estimates;
}

void drop_small_clusters(const Graph& graph, std::span<const Side> state_homes,
                         Assignment& assignment) {
  Clusters clusters(graph, assignment);
  std::unordered_map<int, Estimate> estimates = estimate_clusters(graph, state_homes, clusters);
  for (const Node& node : graph.nodes()) {
    const int cluster = computes(node) ? clusters.of(node.outputs[0]) : -1;
    if (cluster < 0 || estimates[cluster].saved > estimates[cluster].spent) continue;
    assignment.on_device.erase(&node);
    assignment.reasons[&node] = fmt::format(
        "too little work: the GPU would save about {:.0f} us here, and cost {:.0f} us to reach",
        std::max(estimates[cluster].saved, 0.0) / 1000, estimates[cluster].spent / 1000);
  }
}

}  // namespace

bool is_fence(const Node& node) { return node.is(kItem) || !node.regions.empty(); }

Values roots_of(const Graph& graph) {
  Values roots(graph.value_count());
  for (const Value input : graph.inputs()) roots[input.id()] = input;
  for (const Node& node : graph.nodes()) {
    for (const Value output : node.outputs)
      roots[output.id()] = node.op->view != nullptr ? roots[node.inputs[0].id()] : output;
  }
  return roots;
}

void assign(const Graph& graph, std::span<const Side> state_homes, const KernelSelector& device,
            Assignment& assignment) {
  for (const Node& node : graph.nodes()) {
    std::string reason;
    if (!node.regions.empty()) {
      const size_t before = assignment.on_device.size();
      for (const GraphPtr& region : node.regions) assign(*region, {}, device, assignment);
      if (assignment.weighs_transfers && assignment.on_device.size() == before)
        reason = "all the work in its branch or loop is on the CPU";
    } else if (!computes(node)) {
      continue;
    } else if (node.is(kSeed)) {
      // All seeds share a counter, so they must all be on one side.
      if (assignment.weighs_transfers) reason = "the CPU counts the random seeds";
    } else if (!node.is(kConcat) && !node.is(kUpdateSlice)) {
      reason = device.why_unsupported(node);
    }
    if (reason.empty()) {
      assignment.on_device.insert(&node);
    } else {
      assignment.reasons[&node] = std::move(reason);
    }
  }
  if (assignment.weighs_transfers) drop_small_clusters(graph, state_homes, assignment);
}

}  // namespace rushlight
