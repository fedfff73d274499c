// What each channel of some activations holds on the calibration samples.
#pragma once

#include "compiler/quantize/channel_groups.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

struct ChannelStatistics {
  /// These two take in zero.
  std::vector<double> low;
  std::vector<double> high;
  /// Each sample counts alike in these. The first two are the means of the samples' own extremes.
  std::vector<double> usual_low;
  std::vector<double> usual_high;
  std::vector<double> mean;
  std::vector<double> mean_square;
  /// How many values each channel had, taking sizes that vary to be the example's.
  double count = 0;
};

/// What is fitted to one half of the samples can be tried on the other. A lone sample is in both.
struct SplitStatistics {
  ChannelStatistics all;
  std::array<ChannelStatistics, 2> halves;
};

/// Other values to look at in the same runs. `see` is given them for each sample.
struct Onlooker {
  Values values;
  std::function<void(std::span<const TensorView>)> see;
};

/// One entry for each of `wanted`. It is none for a tensor that may be empty, was not finite, or
/// had only one value in each channel.
std::vector<std::optional<SplitStatistics>> measure_channels(const Module& module, size_t method,
                                                             std::span<const Channels> wanted,
                                                             std::span<const Sample> samples,
                                                             const QuantizerConfig& settings,
                                                             Progress& progress,
                                                             const Onlooker& onlooker = {});

}  // namespace rushlight
