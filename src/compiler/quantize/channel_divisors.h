// Chooses how far to equalize a group of channels, by a model of the noise that int8 then adds.
#pragma once

#include "compiler/quantize/channel_statistics.h"

namespace rushlight {

/// The group's quantized members, and then the inputs of the layers beyond it.
std::vector<Channels> channels_to_measure(const ChannelGroup& group);

/// A divisor of at most 1 for each channel, or none if the group is better left as it is. `seen`
/// has an entry for each of `channels_to_measure`.
std::optional<std::vector<double>> choose_divisors(
    const ChannelGroup& group, std::span<const std::optional<SplitStatistics>> seen);

}  // namespace rushlight
