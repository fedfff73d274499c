// Rounding a weight shifts each output channel by its errors times the mean of the inputs. Where
// that mean is known, the bias can take the shift back. That is only for static int8: the other
// schemes are as precise for a small row as for a large one, which one mean for all would spoil.
#pragma once

#include <map>

#include "compiler/ops/integer.h"
#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

class BiasCorrector {
 public:
  /// Corrects nothing.
  BiasCorrector() = default;
  /// Runs the samples in float32, if any of `layers` is in static int8.
  BiasCorrector(const Module& module, const Layers& layers, const Samples& samples,
                const QuantizerConfig& settings, const QuantizationOptions& options);

  /// The bias for `layer` with `weight`, which must outlive this. Null if it stays as it is.
  ConstantPtr bias_for(const Node& layer, const QuantizedWeight& weight);

 private:
  std::unordered_map<const Node*, std::vector<double>> means_;
  std::map<std::pair<const Node*, const QuantizedWeight*>, ConstantPtr> biases_;
};

}  // namespace rushlight
