#include "compiler/partition/partition.h"

#include <algorithm>

#include "compiler/partition/assign.h"

namespace rushlight {
namespace {

// A state has one home for all methods: the device, if any node there reads or writes it.
void find_device_states(const Method& method, const Assignment& assignment,
                        std::vector<Side>& homes) {
  const Graph& graph = *method.graph;
  const Values roots = roots_of(graph);
  std::vector<bool> meets_device(graph.value_count(), !assignment.weighs_transfers);
  for (const Node& node : graph.nodes()) {
    if (assignment.side_of(node) != Side::kDevice) continue;
    for (const Value input : node.inputs) meets_device[roots[input.id()].id()] = true;
    for (const Value output : node.outputs) meets_device[output.id()] = true;
  }
  const auto before = std::span(graph.inputs()).last(method.states.size());
  const auto after = std::span(graph.outputs()).last(method.states.size());
  for (size_t i = 0; i < method.states.size(); ++i) {
    if (meets_device[before[i].id()] || meets_device[roots[after[i].id()].id()])
      homes[method.states[i]] = Side::kDevice;
  }
}

}  // namespace

Module partition(const Module& module, bool weighs_transfers, Sides& sides) {
  Assignment assignment;
  std::vector<Side> homes(module.states.size(), Side::kHost);
  const auto assign_all = [&] {
    assignment = {weighs_transfers};
    for (const Method& method : module.methods) {
      std::vector<Side> own(method.states.size());
      std::ranges::transform(method.states, own.begin(), [&](int state) { return homes[state]; });
      assign(*method.graph, own, sides.kernels_on(Side::kDevice), assignment);
      find_device_states(method, assignment, homes);
    }
  };
  assign_all();
  // Small ops on a state become worth offloading once that state is known to be on the device.
  if (weighs_transfers && std::ranges::count(homes, Side::kDevice) > 0) assign_all();

  Module result = module;
  for (Method& method : result.methods) {
    Boundary boundary = {std::vector(method.input_names.size(), Side::kHost)};
    boundary.outputs.resize(method.result_count(), Side::kHost);
    // Lowering takes these from either side straight into the caller's memory.
    boundary.outputs.resize(method.result_count() + method.mutated_inputs.size());
    for (const int state : method.states) {
      boundary.inputs.push_back(homes[state]);
      boundary.outputs.emplace_back(homes[state]);
    }
    boundary.persistent_outputs = method.mutated_inputs.size() + method.states.size();
    method.graph = schedule(*method.graph, boundary, assignment, sides);
  }
  return result;
}

}  // namespace rushlight
