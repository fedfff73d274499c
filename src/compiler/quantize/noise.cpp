#include "compiler/quantize/noise.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/scalar.h"
#include "compiler/quantize/judged.h"
#include "compiler/quantize/switched.h"
#include "support/error.h"

namespace rushlight {
namespace {

void insert_in_order(const QuantizationReport::Output& output, OutputRatios& ratios) {
  ratios.insert(std::ranges::upper_bound(ratios, quality_of(output), {}, quality_of), output);
}

bool are_all_nan(const std::vector<Sample>& results) {
  bool has_any = false;
  for (const Sample& sample : results) {
    for (const SharedTensor& result : sample) {
      for (int64_t i = 0; i < result.view.element_count(); ++i, has_any = true) {
        if (!std::isnan(load(result.view, i).real())) return false;
      }
    }
  }
  return has_any;
}

// A run of a switched method, by its kernels' estimates: each layer is computed in two ways.
double seconds_for(const Graph& graph, const QuantizerConfig& settings) {
  constexpr double kCyclesInASecond = 3e9;
  constexpr double kCyclesOfAStep = 3000;
  double cycles = 0;
  for (const Node& node : graph.nodes()) cycles += 2 * (settings.cycles_of(node) + kCyclesOfAStep);
  return cycles / kCyclesInASecond;
}

}  // namespace

double quality_of(const QuantizationReport::Output& output) {
  return output.kl ? -10 * std::log10(*output.kl) : output.snr;
}

Baseline::Baseline(const Module& module, Samples samples, const ExampleInputs& examples,
                   const std::function<bool(size_t method)>& takes_example,
                   const QuantizerConfig& settings)
    : settings_(settings), samples_(std::move(samples)), expected_(samples_.size()) {
  for (size_t method = 0; method < samples_.size(); ++method) {
    if (!samples_[method].empty()) {
      run_exactly(module, method);
    } else if (examples && takes_example(method)) {
      try {
        samples_[method] = {examples(module.methods[method])};
        run_exactly(module, method);
      } catch (const Error&) {
        // An export never runs its examples, so they need not be valid inputs.
        samples_[method].clear();
      }
    }
  }
}

void Baseline::run_exactly(const Module& module, size_t method) {
  const Method& own = module.methods[method];
  Expected& expected = expected_[method];
  expected = {own.name, own.result_count(), outputs_to_judge(own, settings_.judges_logits)};
  const Judged judged = with_judged_results(module, method, expected.outputs);
  expected.stands_for = judged.results;
  expected.scores = judged.scores;
  Trial trial(judged.module, method, settings_);
  for (size_t index = 0; index < samples_[method].size(); ++index) {
    Sample& kept = expected.results.emplace_back();
    for (const TensorView& result : trial.run(samples_[method][index], index))
      kept.push_back(copy_of(result));
  }
  if (are_all_nan(expected.results)) {
    fail(
        "method '{}' gives only NaN on the calibration data, so its quantization cannot be checked",
        own.name);
  }
}

Trial Baseline::trial_of(const Module& module, size_t method) const {
  return {with_judged_results(module, method, expected_[method].outputs).module, method, settings_};
}

OutputRatios Baseline::compare(Trial& trial, size_t method, size_t count,
                               const Sample& extra) const {
  const Expected& expected = expected_[method];
  const std::vector<int>& stands_for = expected.stands_for;
  const auto is_logits = [&](size_t i) {
    return settings_.judges_logits && std::cmp_less(stands_for[i], expected.result_count);
  };
  std::vector<NoiseMeter> noise(expected.scores.begin(), expected.scores.end());
  std::vector<DivergenceMeter> divergence(stands_for.size());
  trial.reset_state();
  for (size_t index = 0; index < count; ++index) {
    Sample inputs = samples_[method][index];
    inputs.insert(inputs.end(), extra.begin(), extra.end());
    const std::span<const TensorView> found = trial.run(inputs, index);
    if (found.size() != stands_for.size())
      throw std::logic_error("quantizing changed what is judged");
    for (size_t i = 0; i < found.size(); ++i) {
      noise[i].add(expected.results[index][i].view, found[i]);
      if (is_logits(i)) divergence[i].add(expected.results[index][i].view, found[i]);
    }
  }
  OutputRatios all, worst;  // Of the floats that stand for each result.
  for (size_t i = 0; i < stands_for.size(); ++i) {
    QuantizationReport::Output output = {expected.name, stands_for[i], noise[i].decibels()};
    if (is_logits(i)) {
      output.kl = divergence[i].nats();
      output.same_top = divergence[i].same_top();
    }
    insert_in_order(output, all);
  }
  for (const QuantizationReport::Output& output : all) {
    if (std::ranges::count(worst, output.index, &QuantizationReport::Output::index) == 0)
      worst.push_back(output);
  }
  return worst;
}

OutputRatios Baseline::compare(const Module& changed) const {
  OutputRatios ratios;
  for (size_t method = 0; method < samples_.size(); ++method) {
    if (samples_[method].empty()) continue;
    Trial trial = trial_of(changed, method);
    for (const auto& output : compare(trial, method, samples_[method].size()))
      insert_in_order(output, ratios);
  }
  return ratios;
}

std::vector<std::optional<QuantizationReport::Output>> Baseline::each_alone(
    const Layers& layers, LayerRewriter& rewriter, double effort, Progress& progress) const {
  std::vector<std::optional<QuantizationReport::Output>> worst(layers.size());
  for (size_t method = 0; method < samples_.size(); ++method) {
    const Graph& graph = *rewriter.module().methods[method].graph;
    std::vector<const Layer*> switched, in_regions;
    for (const Layer& layer : layers) {
      if (layer.method == method && layer.scheme != Scheme::kNone)
        (&layer.node->outputs[0].graph() == &graph ? switched : in_regions).push_back(&layer);
    }
    const auto runs = static_cast<double>(switched.size() + in_regions.size());
    if (runs == 0 || samples_[method].empty() || expected_[method].stands_for.empty()) continue;
    const auto count =
        static_cast<size_t>(std::clamp(effort / (runs * seconds_for(graph, settings_)), 1.0,
                                       static_cast<double>(samples_[method].size())));
    for (const Layer* layer : in_regions) {
      Trial trial = trial_of(rewriter.apply({*layer}), method);
      worst[layer - layers.data()] = compare(trial, method, count).front();
      progress.step();
    }
    if (switched.empty()) continue;
    Trial trial = trial_of(with_switched_layers(rewriter, method, switched), method);
    for (int64_t i = 0; i < std::ssize(switched); ++i, progress.step()) {
      const SharedTensor position = scalar_constant(DType::kI64, Scalar::of_integer(i))->read();
      worst[switched[i] - layers.data()] = compare(trial, method, count, {position}).front();
    }
  }
  return worst;
}

}  // namespace rushlight
