#pragma once

#include "compiler/interchange/network/network.h"

namespace rushlight::network {

/// Gives an int8 weight positive float32 scales, as other runtimes need. If its layer reads int8 on
/// `steps`, the bias becomes int32, and a channel whose bias would overflow gets a coarser scale.
void fit_integer_weights(const std::optional<Affine>& steps, Tensor& weight, Tensor& bias);

}  // namespace rushlight::network
