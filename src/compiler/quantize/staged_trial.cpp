#include "compiler/quantize/staged_trial.h"

#include <algorithm>

#include <fmt/core.h>

#include "compiler/ir/copier.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/trial.h"

namespace rushlight {

StagedTrial::StagedTrial(const Module& module, size_t method, std::span<const Sample> samples,
                         Values probes, const QuantizerConfig& settings)
    : module_(module),
      method_(module.methods[method]),
      samples_(samples),
      probes_(std::move(probes)),
      settings_(settings),
      ends_(method_.graph->value_count()),
      is_worth_keeping_(ends_.size()) {
  const Graph& graph = *method_.graph;
  const auto states = std::span(graph.inputs()).last(method_.states.size());
  const auto updates = std::span(graph.outputs()).last(states.size());
  for (size_t i = 0; i < states.size(); ++i) updates_[states[i].id()] = updates[i];
  // What follows from no layer is quick to compute again, and a whole cache is too large to keep.
  std::vector<bool> is_costly(ends_.size());
  size_t end = 0;
  for (const Node& node : graph.nodes()) {
    const bool follows_a_layer =
        node.op->inputs_before_epilogue > 0 ||
        std::ranges::any_of(node.inputs, [&](Value x) -> bool { return is_costly[x.id()]; });
    ++end;
    for (const Value x : node.outputs) {
      ends_[x.id()] = end;
      is_costly[x.id()] = follows_a_layer;
      is_worth_keeping_[x.id()] =
          follows_a_layer && std::ranges::count(states, x.type(), &Value::type) == 0;
    }
  }
}

// A state that is read must also be updated for the next sample. Nodes with effects bind the
// symbols, so all those that come earlier are part of it too.
StagedTrial::Reach StagedTrial::reach_of(Values roots, const std::vector<bool>& is_given) const {
  Reach reach = {std::vector<bool>(ends_.size())};
  while (!roots.empty()) {
    const Value x = roots.back();
    roots.pop_back();
    if (reach.values[x.id()]) continue;
    reach.values[x.id()] = true;
    for (; reach.nodes < ends_[x.id()]; ++reach.nodes) {
      const Node& earlier = method_.graph->nodes()[reach.nodes];
      if (has_effect(earlier))
        roots.insert(roots.end(), earlier.inputs.begin(), earlier.inputs.end());
    }
    if (const auto update = updates_.find(x.id()); update != updates_.end()) {
      roots.push_back(update->second);
    } else if (x.node() != nullptr && !is_given[x.id()]) {
      roots.insert(roots.end(), x.node()->inputs.begin(), x.node()->inputs.end());
    }
  }
  return reach;
}

// The `given` values are further inputs. They are flat, as their sizes may be known only later.
Method StagedTrial::stage_of(const Reach& reach, const Values& given, const Values& results) const {
  const Graph& old = *method_.graph;
  Method stage = {.name = method_.name,
                  .input_names = method_.input_names,
                  .call_structure = method_.call_structure};
  std::vector<Type> types(stage.input_names.size());
  for (size_t i = 0; i < types.size(); ++i) types[i] = old.inputs()[i].type();
  GraphCopier copier(old, types);
  Graph& graph = *copier.graph;
  std::map<int, Value> flat;
  for (const Value x : given) {
    const std::string& name = stage.input_names.emplace_back(fmt::format("kept{}", x.id()));
    const SymInt count = product(x.shape());
    flat[x.id()] = graph.add_input(
        {x.dtype(),
         {count.is_constant() ? count : SymInt(Symbol{name, {0, INT32_MAX}, count.example()})}});
  }
  Values outputs = results;
  for (size_t i = 0; i < method_.states.size(); ++i) {
    const Value state = old.inputs()[method_.input_names.size() + i];
    if (!reach.values[state.id()]) continue;
    copier.copies[state.id()] = graph.add_input(state.type());
    stage.states.push_back(method_.states[i]);
    outputs.push_back(updates_.at(state.id()));
  }
  const auto is_computed = [&](Value x) { return reach.values[x.id()] && !flat.contains(x.id()); };
  for (size_t position = 0; position < reach.nodes; ++position) {
    const Node& node = old.nodes()[position];
    if (has_effect(node) || std::ranges::any_of(node.outputs, is_computed)) copier.add(node);
    for (const Value x : node.outputs) {
      if (flat.contains(x.id())) copier.copies[x.id()] = reshape(flat[x.id()], x.shape());
    }
  }
  graph.set_outputs(copier.copies_of(outputs));
  stage.graph = copier.graph;
  return stage;
}

void StagedTrial::run(size_t count, const std::function<void(std::span<const TensorView>)>& see) {
  Values results(probes_.begin(), probes_.begin() + static_cast<ptrdiff_t>(count));
  probes_.erase(probes_.begin(), probes_.begin() + static_cast<ptrdiff_t>(count));
  std::vector<bool> is_known(ends_.size());
  for (const auto& [id, tensors] : kept_) is_known[id] = true;
  const Reach now = reach_of(results, is_known);
  for (size_t id = 0; id < ends_.size(); ++id)
    is_known[id] = is_known[id] || (now.values[id] && is_worth_keeping_[id]);
  const Reach later = reach_of(probes_, is_known);

  Values given;
  for (const Node& node : method_.graph->nodes()) {
    for (const Value x : node.outputs) {
      if (kept_.contains(x.id())) {
        if (now.values[x.id()]) given.push_back(x);
      } else if (later.values[x.id()] && is_known[x.id()]) {
        results.push_back(x);
      }
    }
  }
  Trial trial({{stage_of(now, given, results)}, module_.states}, 0, settings_);
  for (size_t index = 0; index < samples_.size(); ++index) {
    Sample inputs = samples_[index];
    for (const Value x : given) inputs.push_back(kept_[x.id()][index]);
    const std::span<const TensorView> found = trial.run(inputs, index);
    see(found.first(count));
    for (size_t i = count; i < results.size(); ++i) {
      kept_[results[i].id()].push_back(
          copy_of(TensorView::dense(found[i].data, found[i].dtype, {found[i].element_count()})));
    }
  }
  std::erase_if(kept_, [&](const auto& entry) { return !later.values[entry.first]; });
}

}  // namespace rushlight
