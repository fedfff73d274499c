// Rewrites the layers of a module into their quantized forms.
#pragma once

#include "compiler/quantize/bias_correction.h"
#include "compiler/quantize/layers.h"
#include "compiler/quantize/weights.h"

namespace rushlight {

class LayerRewriter {
 public:
  /// The first three must outlive it. Each layer that needs calibration must have a range for its
  /// input.
  LayerRewriter(const Module& module, const QuantizerConfig& settings, const Ranges& ranges,
                WeightStore weights, BiasCorrector biases)
      : module_(module),
        settings_(settings),
        ranges_(ranges),
        weights_(std::move(weights)),
        biases_(std::move(biases)) {}

  const Module& module() const { return module_; }
  const QuantizerConfig& settings() const { return settings_; }
  const Ranges& ranges() const { return ranges_; }

  /// Finds the scales of the 4-bit weights now, which takes a while in a large model.
  void round_4_bit_weights(const Layers& layers, const QuantizationOptions& options);

  /// Returns the module with each of `layers` in its scheme. Other layers are unchanged.
  Module apply(const Layers& layers);

  /// Adds the quantized form of `layer` to the graph of `copy`, which is its node in that graph.
  /// With `qparams`, the input is known to have been quantized with them already. `stored` has the
  /// activations of the layer's own graph that are kept in int8.
  Value add_quantized(const Layer& layer, Node copy, std::optional<Affine> qparams = {},
                      const Ranges& stored = {});

 private:
  const QuantizedWeight& integers_of(const Layer& layer);
  GraphPtr apply(const Graph& graph, const Layers& layers);

  const Module& module_;
  const QuantizerConfig& settings_;
  const Ranges& ranges_;
  WeightStore weights_;
  BiasCorrector biases_;
};

}  // namespace rushlight
