#include "compiler/quantize/trial.h"

#include "compiler/ir/copier.h"
#include "compiler/ir/rewrite.h"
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

Module with_probes(Module module, size_t method, const Probe& probe) {
  Method& probed = module.methods[method];
  const Graph& old = *probed.graph;
  const std::vector<int> uses = count_uses(old);
  GraphCopier copier(old);
  Values outputs;
  for (const Node& node : old.nodes()) {
    if (!is_live(node, uses)) continue;
    for (const Value picked : probe(node, copier.add(node))) outputs.push_back(picked);
  }
  for (const Value update : std::span(old.outputs()).subspan(probed.result_count()))
    outputs.push_back(copier.copies[update.id()]);
  copier.graph->set_outputs(std::move(outputs));
  probed.graph = copier.graph;
  return module;
}

}  // namespace rushlight
