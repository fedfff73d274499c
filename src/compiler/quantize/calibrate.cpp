#include "compiler/quantize/calibrate.h"

#include <algorithm>

#include "compiler/quantize/activations.h"
#include "compiler/quantize/observer.h"
#include "compiler/quantize/trial.h"
#include "support/error.h"

namespace rushlight {
namespace {

// By id.
std::vector<bool> values_to_observe(const Module& module, size_t method, const Layers& layers,
                                    const Settings& settings) {
  const Graph& graph = *module.methods[method].graph;
  std::vector<bool> wanted(graph.value_count());
  for (const Value x : activations_in_int8(graph, layers, settings, nullptr)) wanted[x.id()] = true;
  for (const Layer& layer : layers) {
    if (layer.method == method && needs_calibration(layer))
      wanted[layer.node->inputs[0].id()] = true;
  }
  return wanted;
}

void observe(const Module& module, size_t method, std::vector<bool> wanted,
             std::span<const Sample> samples, const Settings& settings, Progress& progress,
             Ranges& ranges) {
  Values observed;
  const Module probed = with_probes(module, method, [&](const Node& original, const Node& copy) {
    Values picked;
    for (size_t i = 0; i < original.inputs.size(); ++i) {
      if (!wanted[original.inputs[i].id()]) continue;
      wanted[original.inputs[i].id()] = false;
      observed.push_back(original.inputs[i]);
      picked.push_back(copy.inputs[i]);
    }
    return picked;
  });
  if (observed.empty()) return;
  if (samples.empty()) {
    fail(
        "int8 needs calibration data, and for method '{}' it is missing or empty. Give a few real "
        "inputs as calibration, or choose int8-dynamic, which needs none",
        module.methods[method].name);
  }

  Trial trial(probed, method);
  std::vector<Observer> observers(observed.size());
  for (size_t index = 0; index < samples.size(); ++index) {
    const std::span<const TensorView> values = trial.run(samples[index], index);
    for (size_t i = 0; i < observers.size(); ++i) {
      observers[i].add({values[i].as<float>(), static_cast<size_t>(values[i].element_count())});
    }
    progress.step();
  }
  for (size_t i = 0; i < observers.size(); ++i) {
    if (const auto steps = observers[i].steps(settings.clips_outliers))
      ranges.set(observed[i], *steps);
  }
}

}  // namespace

Ranges calibrate(const Module& module, Layers& layers, const Samples& samples,
                 const Settings& settings, const QuantizationOptions& options) {
  Ranges ranges;
  if (std::ranges::none_of(layers, needs_calibration)) return ranges;
  Progress progress(options, "Calibrating", total_of(samples));
  for (size_t method = 0; method < module.methods.size(); ++method) {
    observe(module, method, values_to_observe(module, method, layers, settings), samples[method],
            settings, progress, ranges);
  }
  progress.finish();
  for (Layer& layer : layers) {
    if (!needs_calibration(layer) || ranges.of(layer.node->inputs[0])) continue;
    assign(layer, Scheme::kInt8Weights, settings.precision);
    layer.note = "input holds a mask or is not finite";
  }
  return ranges;
}

}  // namespace rushlight
