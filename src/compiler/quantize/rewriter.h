// Gives each layer of a module its scheme.
#pragma once

#include "compiler/quantize/layers.h"
#include "compiler/quantize/weights.h"

namespace rushlight {

class LayerRewriter {
 public:
  /// All three must outlive it. Each layer that needs calibration must have a range for its input.
  LayerRewriter(const Module& module, const Settings& settings, const Ranges& ranges)
      : module_(module), settings_(settings), ranges_(ranges), weights_(settings) {}

  const Module& module() const { return module_; }
  const Settings& settings() const { return settings_; }

  /// The module with `layers` as they say. Any other layer stays as it is.
  Module apply(const Layers& layers);

  /// Adds the quantized form of `layer` to the graph of `copy`, which stands for its node there.
  /// With `steps`, the input is known to lie on them already.
  Value add_quantized(const Layer& layer, const Node& copy, std::optional<Affine> steps = {});

 private:
  GraphPtr apply(const Graph& graph, const Layers& layers);

  const Module& module_;
  const Settings& settings_;
  const Ranges& ranges_;
  WeightStore weights_;
};

}  // namespace rushlight
