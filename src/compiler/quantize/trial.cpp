#include "compiler/quantize/trial.h"

#include <cmath>
#include <unordered_map>

#include "compiler/ir/copier.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/spatial.h"
#include "compiler/quantize/layers.h"
#include "compiler/quantize/rounding.h"
#include "compiler/quantize/weights.h"
#include "format/panels.h"
#include "os/memory.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight {
namespace {

// Whether float16 holds the weight to within float32's rounding of its largest elements. With their
// 8 bits of precision, bfloat16s lose only what is below 2^-25 there.
bool is_kept_by_float16(const Constant& weight) {
  float largest = 0;
  const auto width = static_cast<size_t>(row_width(weight));
  bool is_finite = true;
  for_each_row(weight, [&](int64_t, const void* row) {
    const float size = largest_magnitude({static_cast<const float*>(row), width});
    is_finite &= std::isfinite(size);
    largest = std::max(largest, size);
  });
  return is_finite && largest >= 0x1p-5F && largest < 0x1p15F;
}

// A checkpoint of half-width floats is tried at its own size, not at twice that. The kernels for
// bfloat16 weights may round their inputs, so those for float16 serve both.
Module at_checkpoint_size(const Module& module, size_t method, const QuantizerConfig& settings) {
  WeightStore weights(settings);
  Method own = module.methods[method];
  own.graph = rewrite(*own.graph, [&](Site& site) -> Value {
    if (!is_layer(site.node) || site.node.is(kConv)) return {};
    const ConstantPtr weight = weight_of(site.node);
    if (weight->halves() == nullptr || !is_kept_by_float16(*weight)) return {};
    return halved_layer(site.node, weights.halved(weight, Scheme::kFloat16));
  });
  return {{std::move(own)}, module.states};
}

// A trial is where a compilation's memory peaks, and earlier stages leave much of the heap free.
SharedBytes compiled(const Module& module, const QuantizerConfig& settings) {
  os::trim_heap();
  return settings.compile_trial(module, settings.verifies_ir);
}

}  // namespace

// The seed keeps what is compiled the same from run to run.
Trial::Trial(const Module& module, size_t method, const QuantizerConfig& settings)
    : image_(compiled(at_checkpoint_size(module, method, settings), settings)),
      model_(value_of(Model::from_memory(image_.bytes, {.verify = false, .seed = 0}))) {}

// A large trial is a mapped file. Its weights leave the process as they are used, and the system
// keeps as many of them cached as it has room for.
void Trial::after_step(int /*step*/, std::span<const TensorView> inputs,
                       std::span<const TensorView> /*outputs*/) {
  for (const TensorView& input : inputs) {
    if (input.layout == Layout::kStrided || input.rank != 2) continue;
    const auto bytes = static_cast<size_t>(packed_element_count(input) * size_of(input.dtype));
    release_pages({{input.as<std::byte>(), bytes}, image_.owner});
  }
}

std::span<const TensorView> Trial::run(const Sample& sample, size_t index,
                                       std::string_view purpose) {
  model_.session().set_observer(this);
  std::vector<TensorView> views;
  Sample copies;
  for (const SharedTensor& input : sample) {
    const auto position = static_cast<int>(views.size());
    views.push_back(input.view);
    if (position >= method().input_count() || !method().input(position).is_mutated) continue;
    views.back() = copies.emplace_back(copy_of(input.view)).view;
  }
  if (const Status status = model_.run(views); !status.ok()) {
    fail("{} sample {}: {}", purpose, index, status.message());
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
