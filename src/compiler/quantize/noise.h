// Measures what quantizing costs, by running the float32 module and a changed one.
#pragma once

#include "compiler/quantize/rewriter.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

using OutputRatios = std::vector<QuantizationReport::Output>;

/// The float32 module's results on some samples.
class Baseline {
 public:
  Baseline(const Module& module, Samples samples, const QuantizerConfig& settings);

  /// The SNR of each float output of `changed` against these results, worst first.
  OutputRatios compare(const Module& changed) const;

 private:
  const QuantizerConfig& settings_;
  Samples samples_;
  std::vector<std::vector<Sample>> results_;  // By method, then by sample.
};

/// Each layer's own SNR in decibels, given the inputs that it has in the float32 module. None if
/// the layer is unchanged, is inside a region, or has no samples.
std::vector<std::optional<double>> measure_layers(const Layers& layers, LayerRewriter& rewriter,
                                                  const Samples& samples);

}  // namespace rushlight
