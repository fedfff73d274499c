// Converts a layer's weight to the form that both XNNPACK and TFLite store.
#pragma once

#include "compiler/interchange/network/network.h"

namespace rushlight::network {

bool is_depthwise(const Op& layer, const Constant& weight);

/// [O, H, W, I] for a convolution, and [1, H, W, O] for a depthwise one. A matrix stays as it is.
ConstantPtr stored_filter(const Op& layer, const ConstantPtr& weight);

/// Gives an int8 weight positive float32 scales, as other runtimes require. If the layer's input is
/// int8 with `qparams`, the bias becomes int32, and a channel whose bias would overflow gets a
/// coarser scale.
void fit_integer_weights(const std::optional<Affine>& qparams, Tensor& weight, Tensor& bias);

}  // namespace rushlight::network
