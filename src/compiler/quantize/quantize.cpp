#include "compiler/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "compiler/passes/pipeline.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/equalize.h"
#include "compiler/quantize/search.h"
#include "support/error.h"

namespace rushlight {
namespace {

// More would hardly change the report's figures.
constexpr size_t kReportSamples = 16;
// In seconds, for ranking the layers in the report.
constexpr double kReportEffort = 2;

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

std::vector<QuantizationReport::Layer> worst_first(
    const Module& module, const Layers& layers,
    std::span<const std::optional<QuantizationReport::Output>> alone) {
  std::multimap<double, size_t> order;  // Equals keep their order.
  for (size_t i = 0; i < layers.size(); ++i)
    order.emplace(alone[i] ? quality_of(*alone[i]) : INFINITY, i);
  std::vector<QuantizationReport::Layer> rows;
  for (const auto& [quality, i] : order) {
    const Layer& layer = layers[i];
    rows.push_back({module.methods[layer.method].name, layer.node->source->module,
                    std::string(op_name_of(*layer.node)), std::string(name_of(layer.scheme)),
                    alone[i] ? std::optional(alone[i]->snr) : std::nullopt, layer.note});
  }
  return rows;
}

// The float32 results on the calibration samples, or for a method with none, on its example.
Baseline baseline_of(const Module& exact, const Samples& calibration, const ExampleInputs& examples,
                     const QuantizerConfig& settings, const QuantizationOptions& options) {
  if (!options.report && !settings.floor) return {exact, first_of(calibration, 0), settings};
  // A floor is met on all of them.
  const Samples given = first_of(calibration, settings.floor ? SIZE_MAX : kReportSamples);
  Samples samples = given;
  fill_in_examples(samples, exact, examples);
  try {
    return {exact, samples, settings};
  } catch (const Error&) {
    // An export never runs its examples, so they need not be valid inputs.
    return {exact, given, settings};
  }
}

// What a user who did not ask for the floor must be told of it.
std::string note_on_floor(const Layers& layers, const Baseline& baseline,
                          const QuantizerConfig& settings) {
  if (total_of(baseline.samples()) == 0) {
    return layers.empty() ? ""
                          : "what quantizing costs was not checked, because the model has no "
                            "example inputs that it can "
                            "run; give calibration data";
  }
  constexpr size_t kShown = 8;
  std::vector<std::string> kept;
  for (const Layer& layer : layers) {
    if (layer.note == kKeptNote)
      kept.push_back(fmt::format(
          "{} ({})", layer.node->source->module.empty() ? "(root)" : layer.node->source->module,
          name_of(layer.scheme)));
  }
  const size_t count = kept.size();
  if (count == 0 || settings.is_automatic) return "";
  if (count > kShown) {
    kept.resize(kShown);
    kept.emplace_back("and more, which the report lists");
  }
  return fmt::format(
      "to keep the outputs accurate, {} of {} layers stay more precise than asked: {}. A min SNR "
      "of 0 "
      "quantizes them all",
      count, layers.size(), fmt::join(kept, ", "));
}

}  // namespace

Quantization quantize(Module& module, const QuantizerConfig& settings,
                      const QuantizationOptions& options, const ExampleInputs& examples) {
  Module exact = module;
  for (Method& method : exact.methods)
    method.graph = with_sequence_layers_linear(
        unfold_convolutions(method.graph, settings.verifies_ir), settings);
  Layers layers = find_layers(exact, settings);
  const Samples samples = read_calibration(exact, options, settings);
  if (std::optional<Module> equalized = equalize(exact, layers, samples, settings, options)) {
    exact = std::move(*equalized);
    layers = find_layers(exact, settings);
  }
  const Ranges ranges = calibrate(exact, layers, samples, settings, options);
  LayerRewriter rewriter(exact, settings, ranges,
                         measure_feedback(exact, layers, samples, settings, options),
                         BiasCorrector(exact, layers, ranges, samples, settings, options));

  const Baseline baseline = baseline_of(exact, samples, examples, settings, options);
  const int64_t measured = total_of(baseline.samples());
  if (measured == 0 && settings.floor && options.min_snr)
    fail("min SNR: expected samples to measure it on; give calibration data");
  const Choice choice = meet_floor(layers, rewriter, baseline, options);
  layers = choice.layers;
  module = rewriter.apply(layers);

  Quantization done = {.guards = calibrated_guards(
                           exact, quantized_activations(exact, layers, settings, ranges), samples)};
  if (settings.floor && !options.min_snr) done.note = note_on_floor(layers, baseline, settings);
  std::vector<std::optional<QuantizationReport::Output>> alone(layers.size());
  if (options.report && measured > 0) {
    Progress progress(options, "Measuring", std::ssize(layers));
    alone = baseline.each_alone(layers, rewriter, kReportEffort, progress);
    progress.finish();
    done.report = {measured, choice.outputs};
  }
  done.report.layers = worst_first(exact, layers, alone);
  return done;
}

}  // namespace rushlight
