// One scale for a whole tensor wastes most of int8's levels on a channel that is much smaller than
// the largest. Equalization rescales the channels in the float model, and the weights that read
// them inversely, which moves that unevenness to where there is a scale for each output channel.
#pragma once

#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

/// A module with the same results, in which rounding `layers` to int8 should add less noise on data
/// like `samples`. None if it would be the same module.
std::optional<Module> equalize(const Module& module, const Layers& layers, const Samples& samples,
                               const QuantizerConfig& settings, const QuantizationOptions& options);

}  // namespace rushlight
