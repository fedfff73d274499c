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

BiasCorrector::BiasCorrector(const Module& module, const Layers& layers, const Ranges& ranges,
                             const Samples& samples, const QuantizerConfig& settings,
                             const QuantizationOptions& options) {
  for (size_t method = 0; method < samples.size(); ++method) {
    std::vector<const Node*> chosen;
    std::vector<Channels> inputs;  // Each twice: as it is, and rounded.
    std::vector<std::optional<Affine>> rounding;
    for (const Layer& layer : layers) {
      const Node& node = *layer.node;
      if (layer.method != method || !needs_calibration(layer) ||
          constant_of(node.inputs[kBias]) == nullptr) {
        continue;
      }
      chosen.push_back(&node);
      inputs.insert(inputs.end(), 2, input_channels(node));
      rounding.insert(rounding.end(), {std::nullopt, ranges.of(node.inputs[0])});
    }
    if (chosen.empty() || samples[method].empty()) continue;
    Progress progress(options, "Correcting biases", std::ssize(samples[method]));
    const auto seen =
        measure_channels(module, method, inputs, samples[method], settings, progress, rounding);
    for (size_t i = 0; i < chosen.size(); ++i) {
      const std::optional<SplitStatistics>&exact = seen[2 * i], &rounded = seen[2 * i + 1];
      if (exact && rounded)
        means_[chosen[i]] = {exact->all.mean, rounded->all.mean, rounding[2 * i + 1]};
    }
    progress.finish();
  }
}

ConstantPtr BiasCorrector::bias_for(const Node& layer, const QuantizedWeight& weight,
                                    const Affine& qparams) {
  const auto found = means_.find(&layer);
  if (found == means_.end()) return nullptr;
  const Means& means = found->second;
  // A layer that reads a selection of an int8 tensor has that tensor's qparams.
  const std::vector<double>& read = means.rounded_to == qparams ? means.rounded : means.exact;
  ConstantPtr& bias = biases_[{&weight, &read}];
  if (bias != nullptr) return bias;
  const std::vector<float> given = elements_of<float>(*constant_of(layer.inputs[kBias]));
  std::vector<double> totals(given.begin(), given.end());
  const WeightColumns columns(layer);
  add_products(*in_float32(columns.weight), columns, means.exact, 1, totals);
  add_products(*in_floats(weight), columns, read, -1, totals);
  return bias =
             vector_constant<float>(DType::kF32, std::vector<float>(totals.begin(), totals.end()));
}

}  // namespace rushlight
