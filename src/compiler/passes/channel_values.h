// Reads the float32 constants that have one value for each channel.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace rushlight {

using ChannelValues = std::vector<float>;

/// The value for each channel, if `x` is a view of a constant that varies along `dim` alone.
std::optional<ChannelValues> channel_values(Value x, int dim);

}  // namespace rushlight
