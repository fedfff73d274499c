#pragma once

#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

/// The note of a layer that calibration made dynamic.
inline constexpr std::string_view kVariesNote = "input's range varies";

/// Runs the samples in float32, and finds qparams for each activation that `layers` needs in int8.
/// A layer whose input has no usable range then keeps its activations in floats, and one whose
/// input suits no fixed range becomes dynamic.
///
/// Throws Error if a method needs samples and has none.
Ranges calibrate(const Module& module, Layers& layers, const Samples& samples,
                 const QuantizerConfig& settings, const QuantizationOptions& options);

/// The activations that are statically quantized under the schemes in `layers`.
Values quantized_activations(const Module& module, const Layers& layers,
                             const QuantizerConfig& settings, const Ranges& ranges);

}  // namespace rushlight
