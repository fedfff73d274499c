#include "compiler/quantize/bias_correction.h"

#include "compiler/ops/epilogue.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/channel_statistics.h"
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

BiasCorrector::BiasCorrector(const Module& module, const Layers& layers, const Samples& samples,
                             const QuantizerConfig& settings, const QuantizationOptions& options) {
  for (size_t method = 0; method < samples.size(); ++method) {
    std::vector<const Node*> chosen;
    std::vector<Channels> inputs;
    for (const Layer& layer : layers) {
      const Node& node = *layer.node;
      if (layer.method != method || !needs_calibration(layer) ||
          constant_of(node.inputs[kBias]) == nullptr) {
        continue;
      }
      chosen.push_back(&node);
      inputs.push_back(input_channels(node));
    }
    if (chosen.empty() || samples[method].empty()) continue;
    Progress progress(options, "Correcting biases", std::ssize(samples[method]));
    const auto seen = measure_channels(module, method, inputs, samples[method], settings, progress);
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (const std::optional<SplitStatistics>& each = seen[i]) means_[chosen[i]] = each->all.mean;
    }
    progress.finish();
  }
}

ConstantPtr BiasCorrector::bias_for(const Node& layer, const QuantizedWeight& weight) {
  const auto means = means_.find(&layer);
  if (means == means_.end()) return nullptr;
  ConstantPtr& bias = biases_[{&layer, &weight}];
  if (bias != nullptr) return bias;
  const std::vector<float> given = elements_of<float>(*constant_of(layer.inputs[kBias]));
  std::vector<double> totals(given.begin(), given.end());
  const WeightColumns columns(layer);
  add_products(*in_float32(columns.weight), columns, means->second, 1, totals);
  add_products(*in_floats(weight), columns, means->second, -1, totals);
  return bias =
             vector_constant<float>(DType::kF32, std::vector<float>(totals.begin(), totals.end()));
}

}  // namespace rushlight
