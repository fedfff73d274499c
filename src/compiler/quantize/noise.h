// Measures what quantizing costs, by running the float32 module and a changed one.
#pragma once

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
  Baseline(const Module& module, Samples samples, const QuantizerConfig& settings);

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
  // `extra` follows the inputs of each of the first `count` samples.
  OutputRatios compare(Trial& trial, size_t method, size_t count, const Sample& extra = {}) const;

  const QuantizerConfig& settings_;
  Samples samples_;
  std::vector<std::string> names_;            // By method.
  std::vector<std::vector<int>> stands_for_;  // By method, as Judged has them.
  std::vector<std::vector<Sample>> results_;  // By method, then by sample.
};

}  // namespace rushlight
