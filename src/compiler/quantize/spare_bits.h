#pragma once

#include "compiler/quantize/layer_inputs.h"

namespace rushlight {

/// The note of a layer that `spend_spare_bits` chose.
inline constexpr std::string_view kSpareBitsNote = "gains most from 8 bits";

/// Gives 8 bits to a few of the 4-bit layers: those with the most noise for their size. It spares
/// any that an override names, and does nothing without a floor.
void spend_spare_bits(Layers& layers, const WeightNoise& noise, const QuantizerConfig& settings);

}  // namespace rushlight
