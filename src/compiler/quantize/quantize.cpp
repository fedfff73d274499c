#include "compiler/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "compiler/passes/pipeline.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/equal_weights.h"
#include "compiler/quantize/equalize.h"
#include "compiler/quantize/merge_layers.h"
#include "compiler/quantize/rotation.h"
#include "compiler/quantize/search.h"
#include "compiler/quantize/spare_bits.h"
#include "compiler/quantize/stand_ins.h"
#include "support/error.h"

namespace rushlight {
namespace {

// More would hardly change the report's figures.
constexpr size_t kReportSamples = 16;
// In seconds, for ranking the layers in the report.
constexpr double kReportEffort = 2;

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

// The float32 results on the samples, or for a method that lacks some, on its example.
Baseline baseline_of(const Module& exact, const Samples& samples, const ExampleInputs& examples,
                     const StandIns& stand_ins, const QuantizerConfig& settings,
                     const QuantizationOptions& options) {
  const bool is_needed = options.report || settings.floor;
  const auto takes_example = [&](size_t method) { return is_needed && !stand_ins.cover(method); };
  // A floor is met on all of them.
  const size_t count = settings.floor ? SIZE_MAX : is_needed ? kReportSamples : 0;
  return {exact, first_of(samples, count), examples, takes_example, settings};
}

// A method with a layer to quantize whose samples are as `is_lacking` says.
const Method* first_lacking(const Module& module, const Layers& layers, const Baseline& baseline,
                            bool (*is_lacking)(const std::vector<Sample>&)) {
  for (size_t i = 0; i < module.methods.size(); ++i) {
    const auto is_quantized = [i](const Layer& x) {
      return x.method == i && x.scheme != Scheme::kNone;
    };
    if (std::ranges::any_of(layers, is_quantized) && is_lacking(baseline.samples()[i]))
      return &module.methods[i];
  }
  return nullptr;
}

// Why the floor shows nothing of some method, or "". A figure that was asked for must be measured.
std::string note_on_samples(const Module& module, const Layers& layers, const Baseline& baseline,
                            const QuantizationOptions& options) {
  const auto subject = [&](const Method& method) {
    return module.methods.size() == 1 ? "the model" : fmt::format("method '{}'", method.name);
  };
  const auto is_empty = [](const std::vector<Sample>& samples) { return samples.empty(); };
  if (const Method* method = first_lacking(module, layers, baseline, is_empty)) {
    if (options.min_snr)
      fail("min SNR: expected samples to measure it on; give {} calibration data",
           subject(*method));
    return fmt::format(
        "what quantizing costs was not checked, because {} has no example inputs "
        "that it can run; give calibration data",
        subject(*method));
  }
  if (const Method* method = first_lacking(module, layers, baseline, are_blank)) {
    return fmt::format(
        "what quantizing costs was checked only on the blank inputs that {} has; "
        "give calibration data that is like the real ones",
        subject(*method));
  }
  return "";
}

// What a user who did not ask for the floor must be told of it.
std::string note_on_floor(Layers layers, const StandIns& stand_ins,
                          const QuantizerConfig& settings) {
  constexpr size_t kShown = 8;
  std::erase_if(layers, [&](const Layer& layer) { return stand_ins.cover(layer.method); });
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
  for (Method& method : exact.methods) {
    const GraphPtr unfolded = unfold_convolutions(method.graph, settings.verifies_ir);
    method.graph = with_stacks_grouped(with_sequence_layers_linear(unfolded, settings), settings);
  }
  share_equal_weights(exact);
  Layers layers = find_layers(exact, settings);
  const Samples samples = samples_from(options.calibration, "calibration", exact, settings);
  const Samples judged = options.validation
                             ? samples_from(options.validation, "validation", exact, settings)
                             : samples;
  if (std::optional<Module> equalized = equalize(exact, layers, samples, settings, options)) {
    exact = std::move(*equalized);
    layers = find_layers(exact, settings);
  }
  const Ranges ranges = calibrate(exact, layers, samples, settings, options);
  add_rotations(exact, layers, samples, settings, options);
  WeightStore weights(settings);
  spend_spare_bits(layers, fit_weights(exact, layers, samples, settings, options, weights),
                   settings);
  LayerRewriter rewriter(exact, settings, ranges, std::move(weights),
                         BiasCorrector(exact, layers, ranges, samples, settings, options));
  rewriter.round_4_bit_weights(layers, options);

  const StandIns stand_ins(layers, judged);
  layers = stand_ins.without_followers(std::move(layers));
  const Baseline baseline = baseline_of(exact, judged, examples, stand_ins, settings, options);
  const int64_t measured = total_of(baseline.samples());
  const std::string doubt = settings.floor ? note_on_samples(exact, layers, baseline, options) : "";
  const Choice choice = meet_floor(layers, rewriter, baseline, options);
  layers = stand_ins.with_followers(choice.layers);
  module = rewriter.apply(layers);
  merge_sibling_layers(module);

  Quantization done = {.guards = calibrated_guards(
                           exact, quantized_activations(exact, layers, settings, ranges), samples)};
  if (settings.floor && !options.min_snr) done.note = note_on_floor(layers, stand_ins, settings);
  if (!doubt.empty()) done.note = done.note.empty() ? doubt : doubt + ". Also, " + done.note;
  std::vector<std::optional<QuantizationReport::Output>> alone(layers.size());
  if (options.report && measured > 0) {
    Progress progress(options, "Measuring", std::ssize(layers));
    alone = baseline.each_alone(layers, rewriter, kReportEffort, progress);
    progress.finish();
  }
  done.report = {measured, choice.outputs, worst_first(exact, layers, alone)};
  return done;
}

}  // namespace rushlight
