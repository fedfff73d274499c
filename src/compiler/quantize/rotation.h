// One range for a row of activations is set by its few outliers, and so is one scale for a row of
// weights. An orthogonal transform of both leaves their product as it is, and spreads each outlier
// over many elements. `quantize_rows` rotates the activations, and the compiler the weights.
#pragma once

#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

/// The layers that should be rotated while they are in a dynamic scheme, by their positions.
std::vector<size_t> layers_to_rotate(const Layers& layers, const QuantizerConfig& settings);

/// Gives each of those its rotation. The samples, if there are any, show how large each channel is.
void add_rotations(const Module& module, Layers& layers, const Samples& samples,
                   const QuantizerConfig& settings, const QuantizationOptions& options);

/// The rows [n, K] of a weight, from those of its rotated form. K is a whole number of blocks.
Value unrotated(Value rows, const ConstantPtr& factors);

/// Does what `quantize_rows` does with `factors`, to a row that has a run of taps for each of them.
void rotate(std::span<float> row, std::span<const float> factors);

}  // namespace rushlight
