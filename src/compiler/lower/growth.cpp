#include "compiler/lower/growth.h"

#include <algorithm>

#include <fmt/format.h>

#include "compiler/ir/copier.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/control.h"

namespace rushlight {
namespace {

constexpr int kNoState = -1;

// How one method uses one state.
struct Use {
  bool is_sliced_only = true;
  std::optional<int> dim;
  SymInt reach;    // Past the last row of every slice.
  int stage = -1;  // The latest that has been read when the state is first used.
};

void add_slice(const Node& node, int stage, Use& use) {
  const SymInt& length =
      node.is(kSlice) ? node.get<SymInt>("length") : node.inputs[1].size(node.dim());
  use.is_sliced_only &= node.get<SymInt>("step") == 1 && use.dim.value_or(node.dim()) == node.dim();
  use.dim = node.dim();
  use.reach = max(use.reach, node.get<SymInt>("start") + length);
  if (use.stage < 0) use.stage = stage;
}

std::vector<Use> uses_in(const Method& method) {
  const Graph& graph = *method.graph;
  std::vector<Use> uses(method.states.size());
  // For each value, the state of which it is a whole version.
  std::vector<int> state_of(graph.value_count(), kNoState);
  for (int i = 0; i < std::ssize(uses); ++i)
    state_of[graph.inputs()[method.input_names.size() + i].id()] = i;
  int stage = 0;
  for (const Node& node : graph.nodes()) {
    if (node.is(kItem)) stage = node.get<SymInt>("symbol").stage();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int state = state_of[node.inputs[i].id()];
      if (state == kNoState) continue;
      if (i > 0 || !(node.is(kSlice) || node.is(kUpdateSlice))) {
        uses[state].is_sliced_only = false;
        continue;
      }
      add_slice(node, stage, uses[state]);
      if (node.is(kUpdateSlice)) state_of[node.outputs[0].id()] = state;
    }
  }
  const auto first = static_cast<int>(graph.outputs().size() - uses.size());
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    const int state = state_of[graph.outputs()[i].id()];
    if (state == i - first && i >= first) continue;
    if (state != kNoState) uses[state].is_sliced_only = false;
    if (i >= first) uses[i - first].is_sliced_only = false;
  }
  // It grows once in a call, before it is used, so by then all its slices must be known.
  for (Use& use : uses) use.is_sliced_only &= !use.dim || use.reach.stage() <= use.stage;
  return uses;
}

void give_rows_a_symbol(Method& method, const std::vector<Use>& uses,
                        const std::vector<State>& states) {
  const Graph& old = *method.graph;
  std::vector<Type> types;
  for (const Value input : old.inputs()) types.push_back(input.type());
  for (size_t i = 0; i < uses.size(); ++i) {
    const std::optional<int> dim = states[method.states[i]].growing_dim;
    if (!dim) continue;
    SymInt& size = types[method.input_names.size() + i].shape[*dim];
    size = SymInt(
        Symbol{fmt::format("rows{}", i), {0, size.value()}, size.value(), uses[i].reach.stage()});
    method.growths.push_back({method.states[i], uses[i].reach, size});
  }
  if (method.growths.empty()) return;
  GraphCopier copier(old, types);
  for (const Node& node : old.nodes()) copier.add(node);
  copier.graph->set_outputs(copier.copies_of(old.outputs()));
  method.graph = copier.graph;
}

}  // namespace

Module with_growing_states(Module module) {
  std::vector<std::vector<Use>> uses;
  std::vector<bool> is_refused(module.states.size());
  std::vector<bool> varies(module.states.size());
  for (const Method& method : module.methods) {
    uses.push_back(uses_in(method));
    for (size_t i = 0; i < method.states.size(); ++i) {
      const Use& use = uses.back()[i];
      std::optional<int>& dim = module.states[method.states[i]].growing_dim;
      if (!use.is_sliced_only || (dim && use.dim && dim != use.dim))
        is_refused[method.states[i]] = true;
      if (!use.reach.is_constant()) varies[method.states[i]] = true;
      if (use.dim) dim = use.dim;
    }
  }
  for (size_t i = 0; i < module.states.size(); ++i) {
    State& state = module.states[i];
    if (is_refused[i] || !varies[i] || state.initial->byte_count() == 0 ||
        !is_all_zeros(state.initial)) {
      state.growing_dim.reset();
    }
  }
  for (size_t i = 0; i < uses.size(); ++i)
    give_rows_a_symbol(module.methods[i], uses[i], module.states);
  return module;
}

}  // namespace rushlight
