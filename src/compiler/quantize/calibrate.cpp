#include "compiler/quantize/calibrate.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/quantize/observer.h"
#include "compiler/quantize/storage.h"
#include "compiler/quantize/trial.h"
#include "support/error.h"

namespace rushlight {
namespace {

// The values to observe. Those that must share their steps are one group, with one observer.
class Observed {
 public:
  Observed(const Graph& graph, const Storage& storage, const Layers& layers)
      : is_wanted_(graph.value_count()), parents_(graph.value_count()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const Value x : storage.results) want(x);
    for (const Node* reader : storage.readers) {
      for (const Value operand : reader->inputs) want(activation_behind(operand));
    }
    for (const Layer& layer : layers) {
      if (needs_calibration(layer) && &layer.node->inputs[0].graph() == &graph)
        want(layer.node->inputs[0]);
    }
    for (const auto& [first, second] : storage.shared) parents_[of(first)] = of(second);
  }

  /// True once for each value that is wanted.
  bool take(Value x) {
    const bool is_wanted = is_wanted_[x.id()];
    is_wanted_[x.id()] = false;
    return is_wanted;
  }

  int of(Value x) {
    int id = x.id();
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

 private:
  void want(Value x) {
    if (x) is_wanted_[x.id()] = true;
  }

  std::vector<bool> is_wanted_;
  std::vector<int> parents_;
};

void observe(const Module& module, size_t method, const Layers& layers,
             std::span<const Sample> samples, const Settings& settings, Progress& progress,
             Ranges& ranges) {
  const Graph& graph = *module.methods[method].graph;
  const Storage storage = storage_of(graph, layers, settings, nullptr);
  Observed groups(graph, storage, layers);
  Values observed;
  const Module probed = with_probes(module, method, [&](const Node& original, const Node& copy) {
    Values picked;
    for (const auto side : {&Node::inputs, &Node::outputs}) {
      for (size_t i = 0; i < (original.*side).size(); ++i) {
        if (!groups.take((original.*side)[i])) continue;
        observed.push_back((original.*side)[i]);
        picked.push_back((copy.*side)[i]);
      }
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
  std::map<int, Observer> observers;
  for (size_t index = 0; index < samples.size(); ++index) {
    const std::span<const TensorView> values = trial.run(samples[index], index);
    for (size_t i = 0; i < observed.size(); ++i) {
      observers[groups.of(observed[i])].add(
          {values[i].as<float>(), static_cast<size_t>(values[i].element_count())});
    }
    progress.step();
  }
  std::map<int, std::optional<Affine>> found;
  for (const auto& [group, observer] : observers) {
    std::optional<Affine>& steps = found[group] = observer.steps(settings.clips_outliers);
    if (steps) steps->scale = std::max(steps->scale, settings.smallest_activation_scale);
  }
  // A group that is only views of a fixed result is on its steps too.
  for (const auto& [x, steps] : storage.fixed) found[groups.of(x)] = steps;
  for (const Value x : observed) {
    if (const std::optional<Affine>& steps = found[groups.of(x)]) ranges.set(x, *steps);
  }
}

}  // namespace

Ranges calibrate(const Module& module, Layers& layers, const Samples& samples,
                 const Settings& settings, const QuantizationOptions& options) {
  Ranges ranges;
  const bool stores_without_layers = settings.storage && settings.scheme == Scheme::kInt8;
  if (!stores_without_layers && std::ranges::none_of(layers, needs_calibration)) return ranges;
  Progress progress(options, "Calibrating", total_of(samples));
  for (size_t method = 0; method < module.methods.size(); ++method) {
    observe(module, method, layers, samples[method], settings, progress, ranges);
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
