// What a single node is as an operator of a network.
#pragma once

#include <utility>

#include "compiler/interchange/network/units.h"

namespace rushlight::network {

/// The op and the inputs of its unit. None if no network has such an operator.
std::optional<Unit> describe(const Node& node);

/// With `may_broadcast`, what `x` is a broadcast of.
Source source_of(Value x, bool may_broadcast = false);

/// The bounds, if the node is a float32 clamp between two literals.
std::optional<std::pair<float, float>> clamp_of(const Node& node);

/// Whether a node on int8 gives elements on its operands' steps.
bool keeps_steps(const Node& node);

/// Puts a float32 constant on steps that span it. False if it is not finite.
bool quantize_constant(Tensor& tensor);

/// Such as "layer_norm" or "where on float32", for messages.
std::string name_of_work(const Node& node);

}  // namespace rushlight::network
