// Measures what quantizing costs, by running the float32 module and a changed one.
#pragma once

#include "compiler/quantize/meters.h"
#include "compiler/quantize/rewriter.h"
#include "compiler/quantize/samples.h"
#include "compiler/quantize/trial.h"

namespace rushlight {

using OutputRatios = std::vector<QuantizationReport::Output>;

/// What an output is held to, in decibels: its SNR, or for logits the inverse of their divergence.
double quality_of(const QuantizationReport::Output& output);

/// The float32 module's results on some samples.
class Baseline {
 public:
  /// A method with no samples that `takes_example` picks is measured on its example, unless that is
  /// null, does not run, or gives nothing but NaN.
  Baseline(const Module& module, Samples samples, const ExampleInputs& examples,
           const std::function<bool(size_t method)>& takes_example,
           const QuantizerConfig& settings);

  const Samples& samples() const { return samples_; }

  /// Each output of `changed` against these results, worst first. judged.h says how.
  OutputRatios compare(const Module& changed) const;

  /// For each layer, the worst output if it alone is quantized. None if the layer is unchanged or
  /// has no samples. It takes a run for each layer and sample, so it uses as many of the first
  /// samples as take about `effort` seconds on one core, and at least one.
  std::vector<std::optional<QuantizationReport::Output>> each_alone(const Layers& layers,
                                                                    LayerRewriter& rewriter,
                                                                    double effort,
                                                                    Progress& progress) const;

 private:
  void run_exactly(const Module& module, size_t method);
  Trial trial_of(const Module& module, size_t method) const;
  // `extra` follows the inputs of each of the first `count` samples.
  OutputRatios compare(Trial& trial, size_t method, size_t count, const Sample& extra = {}) const;

  const QuantizerConfig& settings_;
  Samples samples_;
  struct Expected {
    std::string name;
    size_t result_count = 0;
    std::vector<int> outputs;     // Those that are judged.
    std::vector<int> stands_for;  // As Judged has them.
    std::vector<std::optional<Scores>> scores;
    std::vector<Sample> results;  // By sample.
  };
  std::vector<Expected> expected_;  // By method.
};

}  // namespace rushlight
