#include "compiler/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/passes/pipeline.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/search.h"
#include "support/error.h"

namespace rushlight {
namespace {

// More would hardly change the report's figures.
constexpr size_t kReportSamples = 16;

void fill_in_examples(Samples& samples, const Module& module, const ExampleInputs& examples) {
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].empty()) continue;
    try {
      samples[i] = {examples(module.methods[i])};
    } catch (const Error&) {
      samples[i].clear();  // The method then goes unmeasured.
    }
  }
}

std::vector<QuantizationReport::Layer> worst_first(const Module& module, const Layers& layers,
                                                   std::span<const std::optional<double>> ratios) {
  std::multimap<double, size_t> order;  // Equals keep their order.
  for (size_t i = 0; i < layers.size(); ++i) order.emplace(ratios[i].value_or(INFINITY), i);
  std::vector<QuantizationReport::Layer> rows;
  for (const auto& [ratio, i] : order) {
    const Layer& layer = layers[i];
    rows.push_back({module.methods[layer.method].name, layer.node->source->module,
                    std::string(op_name_of(*layer.node)), std::string(name_of(layer.scheme)),
                    ratios[i], layer.note});
  }
  return rows;
}

}  // namespace

Quantization quantize(Module& module, const QuantizerConfig& settings,
                      const QuantizationOptions& options, const ExampleInputs& examples) {
  Module exact = module;
  for (Method& method : exact.methods)
    method.graph = with_sequence_layers_linear(
        unfold_convolutions(method.graph, settings.verifies_ir), settings);
  Layers layers = find_layers(exact, settings);
  Samples samples = read_calibration(exact, options, settings);
  const Ranges ranges = calibrate(exact, layers, samples, settings, options);

  LayerRewriter rewriter(exact, settings, ranges);
  const Samples calibration = samples;
  if (options.report || options.min_snr) fill_in_examples(samples, exact, examples);
  if (options.min_snr) layers = meet_min_snr(layers, rewriter, samples, options);
  module = rewriter.apply(layers);
  const Guards guards =
      calibrated_guards(exact, quantized_activations(exact, layers, settings, ranges), calibration);

  // The figure that was asked for is reported on the samples that it was met on.
  samples = first_of(samples, !options.report ? 0 : options.min_snr ? SIZE_MAX : kReportSamples);
  const auto report_on = [&](const Samples& calls) {
    Progress progress(options, "Measuring", total_of(calls) > 0 ? 3 : 0);
    const Baseline baseline(exact, calls, settings);
    progress.step();
    QuantizationReport report = {total_of(calls), baseline.compare(module)};
    progress.step();
    report.layers = worst_first(exact, layers, measure_layers(layers, rewriter, calls));
    progress.finish();
    return report;
  };
  try {
    return {report_on(samples), guards};
  } catch (const Error&) {
    // An export never runs its examples, so they need not be valid inputs.
    if (options.calibration) throw;
    return {report_on(first_of(samples, 0)), guards};
  }
}

}  // namespace rushlight
