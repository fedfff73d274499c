#include "compiler/quantize/trial.h"

#include <unordered_map>

#include "compiler/ir/copier.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight {

// The seed keeps what is compiled the same from run to run.
Trial::Trial(const Module& module, size_t method, const QuantizerConfig& settings)
    : image_(
          settings.compile_trial({{module.methods[method]}, module.states}, settings.verifies_ir)),
      model_(value_of(Model::from_memory(image_.bytes, {.verify = false, .seed = 0}))) {}

std::span<const TensorView> Trial::run(const Sample& sample, size_t index) {
  std::vector<TensorView> views;
  Sample copies;
  for (const SharedTensor& input : sample) {
    const auto position = static_cast<int>(views.size());
    views.push_back(input.view);
    if (position >= method().input_count() || !method().input(position).is_mutated) continue;
    views.back() = copies.emplace_back(copy_of(input.view)).view;
  }
  if (const Status status = model_.run(views); !status.ok()) {
    fail("calibration sample {}: {}", index, status.message());
  }
  return model_.outputs();
}

Module with_probes(Module module, size_t method, const Values& values,
                   const std::function<Values(size_t index, Value copy)>& probe) {
  Method& probed = module.methods[method];
  const Graph& old = *probed.graph;
  GraphCopier copier(old);
  std::unordered_multimap<int, size_t> positions;
  for (size_t i = 0; i < values.size(); ++i) positions.emplace(values[i].id(), i);
  std::vector<Values> picked(values.size());
  // Each is probed as soon as it is made, so that its memory is free again as early as can be.
  const auto probe_all = [&](const Values& made) {
    for (const Value x : made) {
      const Value copy = copier.copies[x.id()];
      for (auto [at, end] = positions.equal_range(x.id()); at != end; ++at)
        picked[at->second] = probe ? probe(at->second, copy) : Values{copy};
    }
  };
  probe_all(old.inputs());
  for (const Node& node : old.nodes()) {
    copier.add(node);
    probe_all(node.outputs);
  }
  Values outputs;
  for (const Values& results : picked)
    outputs.insert(outputs.end(), results.begin(), results.end());
  for (const Value update : std::span(old.outputs()).subspan(probed.result_count()))
    outputs.push_back(copier.copies[update.id()]);
  copier.graph->set_outputs(std::move(outputs));
  probed.graph = copier.graph;
  return module;
}

}  // namespace rushlight
