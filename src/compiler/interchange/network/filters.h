// How XNNPACK and TFLite both store a layer's weight.
#pragma once

#include "compiler/interchange/network/network.h"

namespace rushlight::network {

bool is_depthwise(const Op& layer, const Constant& weight);

/// [O, H, W, I] for a convolution, and [1, H, W, O] for a depthwise one. A matrix stays as it is.
ConstantPtr stored_filter(const Op& layer, const ConstantPtr& weight);

}  // namespace rushlight::network
