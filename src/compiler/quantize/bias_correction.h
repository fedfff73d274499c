// Rounding a layer's weight and its input shifts the mean of each output channel. Where the inputs'
// means are known, the bias can take the shift back. That is only for static int8: the other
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
  BiasCorrector(const Module& module, const Layers& layers, const Ranges& ranges,
                const Samples& samples, const QuantizerConfig& settings,
                const QuantizationOptions& options);

  /// The bias for `layer` with `weight`, which must outlive this. With no `weight`, only the
  /// rounding of activations is taken back. `stored` has those that are kept in int8. Null if the
  /// bias stays as it is.
  ConstantPtr bias_for(const Node& layer, const QuantizedWeight* weight, const Ranges& stored);

 private:
  // Of each channel of a layer's input. One that is nearly constant errs the same way all over.
  struct Means {
    std::vector<double> exact;
    std::vector<double> rounded;
    Values sources;  // `rounded` holds only while these are kept in int8.
  };

  std::unordered_map<const Node*, Means> means_;
  // By the weight, and by the means of what it is given.
  std::map<std::pair<const QuantizedWeight*, const std::vector<double>*>, ConstantPtr> biases_;
};

}  // namespace rushlight
