// Translates a single graph node into an operator of a network.
#pragma once

#include <utility>

#include "compiler/interchange/network/fused_ops.h"

namespace rushlight::network {

/// Fills in the op and its inputs, with nothing fused yet. None if networks lack such an operator.
std::optional<FusedOp> describe(const Node& node);

/// With `may_broadcast`, it looks through broadcasts to the smaller tensor.
Input input_of(Value x, bool may_broadcast = false);

/// The bounds, if the node is a float32 clamp between two literals.
std::optional<std::pair<float, float>> clamp_of(const Node& node);

/// Whether the int8 result of a node has the qparams of its operands.
bool keeps_qparams(const Node& node);

/// Quantizes a float32 constant to int8 by its minimum and maximum. False if it is not finite.
bool quantize_constant(Tensor& tensor);

/// Such as "layer_norm" or "where on float32", for messages.
std::string name_of_operation(const Node& node);

}  // namespace rushlight::network
