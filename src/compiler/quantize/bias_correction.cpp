#include "compiler/quantize/bias_correction.h"

#include <algorithm>

#include "compiler/ops/epilogue.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/channel_statistics.h"
#include "compiler/quantize/rounded_inputs.h"
#include "compiler/quantize/storage.h"
#include "compiler/quantize/weight_columns.h"
#include "compiler/quantize/weights.h"

namespace rushlight {
namespace {

// Adds `sign` times each row's product with the means to its total.
void add_products(const Constant& weight, const WeightColumns& columns,
                  const std::vector<double>& means, double sign, std::vector<double>& totals) {
  for_each_row(weight, [&](int64_t row, const void* elements) {
    const auto* w = static_cast<const float*>(elements);
    double total = 0;
    for (const double mean :
         std::span(means).subspan(columns.first_channel(row), columns.in_group)) {
      for (int64_t tap = 0; tap < columns.taps; ++tap) total += mean * *w++;
    }
    totals[row] += sign * total;
  });
}

}  // namespace

BiasCorrector::BiasCorrector(const Module& module, const Layers& layers, const Ranges& ranges,
                             const Samples& samples, const QuantizerConfig& settings,
                             const QuantizationOptions& options) {
  for (size_t method = 0; method < samples.size(); ++method) {
    std::vector<const Layer*> chosen;
    for (const Layer& layer : layers) {
      if (layer.method == method && (needs_calibration(layer) || layer.note == kVariesNote) &&
          constant_of(layer.node->inputs[kBias]) != nullptr) {
        chosen.push_back(&layer);
      }
    }
    if (chosen.empty() || samples[method].empty()) continue;
    const Graph& graph = *module.methods[method].graph;
    const Values stored = int8_activations_of(graph, layers, settings, &ranges).results;
    const RoundedInputs both = with_rounded_inputs(graph, chosen, stored, ranges);
    Module measured = module;
    measured.methods[method].graph = both.graph;
    std::vector<Channels> wanted;
    for (size_t i = 0; i < chosen.size(); ++i) {
      for (const Value x : {both.inputs[i].exact, both.inputs[i].rounded})
        wanted.push_back({x, input_channels(*chosen[i]->node).dim});
    }
    Progress progress(options, "Correcting biases", std::ssize(samples[method]));
    const auto seen =
        measure_channels(measured, method, wanted, samples[method], settings, progress);
    for (size_t i = 0; i < chosen.size(); ++i) {
      const std::optional<SplitStatistics>& exact = seen[2 * i];
      const std::optional<SplitStatistics>& rounded = seen[2 * i + 1];
      if (exact && rounded)
        means_[chosen[i]->node] = {exact->all.mean, rounded->all.mean, both.inputs[i].sources};
    }
    progress.finish();
  }
}

ConstantPtr BiasCorrector::bias_for(const Node& layer, const QuantizedWeight* weight,
                                    const Ranges& stored) {
  const auto found = means_.find(&layer);
  if (found == means_.end()) return nullptr;
  const Means& means = found->second;
  const auto is_stored = [&](Value x) { return stored.of(x).has_value(); };
  const std::vector<double>& read =
      std::ranges::all_of(means.sources, is_stored) ? means.rounded : means.exact;
  ConstantPtr& bias = biases_[{weight, &read}];
  if (bias != nullptr) return bias;
  const std::vector<float> given = elements_of<float>(*constant_of(layer.inputs[kBias]));
  std::vector<double> totals(given.begin(), given.end());
  const WeightColumns columns(layer);
  const ConstantPtr exact = in_float32(columns.weight);
  add_products(*exact, columns, means.exact, 1, totals);
  add_products(*(weight != nullptr ? in_floats(*weight) : exact), columns, read, -1, totals);
  return bias =
             vector_constant<float>(DType::kF32, std::vector<float>(totals.begin(), totals.end()));
}

}  // namespace rushlight
