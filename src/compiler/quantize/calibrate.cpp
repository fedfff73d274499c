#include "compiler/quantize/calibrate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/quantize/choice.h"
#include "compiler/quantize/headroom.h"
#include "compiler/quantize/observer.h"
#include "compiler/quantize/shared_scales.h"
#include "compiler/quantize/storage.h"
#include "support/disjoint_sets.h"
#include "support/error.h"

namespace rushlight {
namespace {

// The values of `graph` that need qparams.
Values values_to_quantize(const Graph& graph, const Int8Activations& storage,
                          const Layers& layers) {
  Values values = storage.results;
  for (const Node* reader : storage.readers) {
    for (const Value operand : reader->inputs) {
      if (const Value x = activation_behind(operand)) values.push_back(x);
    }
  }
  for (const Layer& layer : layers) {
    if (needs_calibration(layer) && &layer.node->inputs[0].graph() == &graph)
      values.push_back(layer.node->inputs[0]);
  }
  return values;
}

// The statistics of one group. Another runtime may prescribe its qparams or a minimum scale, and
// those may be too coarse for its values.
class Observation {
 public:
  Observation(const QuantizerConfig& settings, std::optional<Affine> fixed)
      : settings_(settings),
        fixed_(fixed),
        imposed_scale_(fixed ? fixed->scale : settings.smallest_activation_scale) {}

  void add(std::span<const float> values) {
    observer_.add(values);
    if (imposed_scale_ == 0) return;
    for (const double x : values) {
      const double error = x - std::rint(x / imposed_scale_) * imposed_scale_;
      signal_ += x * x;
      noise_ += error * error;
    }
  }

  Calibrated result() const {
    std::optional<Affine> qparams = fixed_ ? fixed_ : observer_.qparams(settings_.clips_outliers);
    if (!qparams) return "input holds a mask or is not finite";
    // A float layer costs our own kernels little, but would end another runtime's partition.
    if (observer_.has_only_zeros() && !settings_.storage) return "input was all zeros";
    if (qparams->scale > imposed_scale_) return *qparams;
    if (signal_ < kMinSignalToNoise * noise_) return "input is too small for the target's steps";
    qparams->scale = imposed_scale_;
    return *qparams;
  }

 private:
  // 20 dB, which is what a scale of 1/256 leaves of a uniform softmax over about 90 classes.
  static constexpr double kMinSignalToNoise = 100;

  const QuantizerConfig& settings_;
  std::optional<Affine> fixed_;
  float imposed_scale_;
  Observer observer_;
  double signal_ = 0;
  double noise_ = 0;
};

// By the value's Type, of which each has its own.
using Seen = std::unordered_map<const Type*, ChannelStatistics>;

// Sets the ranges of a method's activations. Returns the statistics of those that got headroom.
Seen observe(const Module& module, size_t method, const Layers& layers,
             std::span<const Sample> samples, const QuantizerConfig& settings, Progress& progress,
             Ranges& ranges) {
  const Graph& graph = *module.methods[method].graph;
  const Int8Activations storage = int8_activations_of(graph, layers, settings, nullptr);
  Values observed = values_to_quantize(graph, storage, layers);
  std::ranges::sort(observed, {}, &Value::id);
  observed.erase(std::ranges::unique(observed).begin(), observed.end());
  // Values that must share their parameters form one group, and have one observer.
  DisjointSets groups(graph.value_count());
  for (const auto& [first, second] : storage.shared) groups.join(first.id(), second.id());
  const auto group_of = [&](Value x) { return groups.find(x.id()); };
  if (observed.empty()) return {};
  if (samples.empty()) {
    fail(
        "int8 needs calibration data, and for method '{}' it is missing or empty. Give a few real "
        "inputs as calibration, or choose int8-dynamic, which needs none",
        module.methods[method].name);
  }

  // Views of a result with fixed qparams are in its group, and so get them too.
  std::map<int, std::optional<Affine>> fixed;
  for (const auto& [x, qparams] : storage.fixed) fixed[group_of(x)] = qparams;
  std::map<int, Observation> observations;
  for (const Value x : observed)
    observations.try_emplace(group_of(x), settings, fixed[group_of(x)]);
  const auto see = [&](std::span<const TensorView> values) {
    for (size_t i = 0; i < observed.size(); ++i) {
      observations.at(group_of(observed[i]))
          .add({values[i].as<float>(), static_cast<size_t>(values[i].element_count())});
    }
  };
  // Another runtime's rule has said which qparams are fixed or shared, and the minmax observer
  // promises the range that it saw.
  std::vector<Channels> widened;
  if (!settings.storage && settings.clips_outliers) widened = channels_of(observed, graph, layers);
  const auto statistics =
      measure_channels(module, method, widened, samples, settings, progress, {observed, see});

  std::map<int, Calibrated> results;
  for (const auto& [group, each] : observations) results[group] = each.result();
  for (const Value x : observed) ranges.set(x, results.at(group_of(x)));
  Seen seen;
  for (size_t i = 0; i < widened.size(); ++i) {
    const std::optional<SplitStatistics>& channels = statistics[i];
    const std::optional<Affine> fitted = ranges.of(widened[i].x);
    if (!channels || !fitted) continue;
    ranges.set(widened[i].x, with_headroom(*fitted, channels->all, samples.size()));
    seen[&widened[i].x.type()] = channels->all;
  }
  return seen;
}

// A layer that an override names, or any without a floor, keeps the scheme that was asked for.
void free_from_fixed_ranges(Layers& layers, const Seen& seen, const QuantizerConfig& settings) {
  for (Layer& layer : layers) {
    if (!settings.floor || !needs_calibration(layer) || override_for(settings, *layer.node))
      continue;
    const auto input = seen.find(&layer.node->inputs[0].type());
    if (input == seen.end() || !needs_dynamic_ranges(*layer.node, input->second)) continue;
    assign(layer, Scheme::kInt8Dynamic, settings.precision);
    layer.note = kVariesNote;
  }
}

}  // namespace

Ranges calibrate(const Module& module, Layers& layers, const Samples& samples,
                 const QuantizerConfig& settings, const QuantizationOptions& options) {
  Ranges ranges;
  const bool stores_without_layers = settings.storage && settings.scheme == Scheme::kInt8;
  if (!stores_without_layers && std::ranges::none_of(layers, needs_calibration)) return ranges;
  Progress progress(options, "Calibrating", total_of(samples));
  for (size_t method = 0; method < samples.size(); ++method) {
    const Seen seen = observe(module, method, layers, samples[method], settings, progress, ranges);
    free_from_fixed_ranges(layers, seen, settings);
    const Graph& graph = *module.methods[method].graph;
    if (!settings.storage)
      share_scales(graph, activations_in_int8(graph, layers, settings, &ranges), ranges);
  }
  progress.finish();
  for (Layer& layer : layers) {
    if (!needs_calibration(layer) || ranges.of(layer.node->inputs[0])) continue;
    assign(layer, Scheme::kInt8Weights, settings.precision);
    layer.note = ranges.why_missing(layer.node->inputs[0]);
  }
  return ranges;
}

Values quantized_activations(const Module& module, const Layers& layers,
                             const QuantizerConfig& settings, const Ranges& ranges) {
  Values rounded;
  for (const Method& method : module.methods) {
    const Graph& graph = *method.graph;
    const Int8Activations storage = int8_activations_of(graph, layers, settings, &ranges);
    for (const Value x : values_to_quantize(graph, storage, layers)) {
      if (ranges.of(x)) rounded.push_back(x);
    }
  }
  return rounded;
}

}  // namespace rushlight
