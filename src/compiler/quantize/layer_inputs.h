// Gathers what each layer multiplies by its weight on the calibration samples.
#pragma once

#include <memory>

#include "compiler/quantize/error_feedback.h"
#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

using WeightFeedback = std::vector<std::pair<ConstantPtr, std::shared_ptr<const ErrorFeedback>>>;

/// Runs the samples in float32, and returns how to round the weights of the layers in integer
/// schemes. It leaves out a weight with too few inputs, and one that several layers share.
WeightFeedback measure_feedback(const Module& module, const Layers& layers, const Samples& samples,
                                const QuantizerConfig& settings,
                                const QuantizationOptions& options);

}  // namespace rushlight
