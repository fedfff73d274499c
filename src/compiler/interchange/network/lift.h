#pragma once

#include "compiler/interchange/network/network.h"

namespace rushlight::network {

/// Adds the network's work to `graph`, and gives its outputs. Throws Error if its tensors do not
/// fit its operators.
Values lift(const Network& network, Graph& graph, const Values& inputs);

}  // namespace rushlight::network
