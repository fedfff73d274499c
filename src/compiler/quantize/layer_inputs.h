// Gathers what each layer multiplies by its weight on the calibration samples, and fits the
// weight's rounding to that.
#pragma once

#include <map>

#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"
#include "compiler/quantize/weights.h"

namespace rushlight {

/// By `weight_id`, the noise that 4 bits leave in a layer's results, over those results' own power.
using WeightNoise = std::map<size_t, double>;

/// Runs the samples in float32, and has `store` round the weights of the layers in integer schemes
/// with error feedback. It leaves out a weight with too few inputs, and one that several layers
/// share.
WeightNoise fit_weights(const Module& module, const Layers& layers, const Samples& samples,
                        const QuantizerConfig& settings, const QuantizationOptions& options,
                        WeightStore& store);

}  // namespace rushlight
