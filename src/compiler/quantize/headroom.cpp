#include "compiler/quantize/headroom.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rushlight {
namespace {

// How many times the usual sample's extremes the most extreme ones are. Other inputs may add as
// much again.
double unevenness(const std::vector<double>& extremes, const std::vector<double>& usual) {
  const auto squares = [](const std::vector<double>& x) {
    return std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  };
  return squares(usual) > 0 ? std::sqrt(squares(extremes) / squares(usual)) : 1;
}

double median_magnitude(std::vector<double> mean_squares) {
  const auto middle = mean_squares.begin() + std::ssize(mean_squares) / 2;
  std::ranges::nth_element(mean_squares, middle);
  return std::sqrt(*middle);
}

Affine with_headroom(const Affine& fitted, const ChannelStatistics& channels, size_t samples) {
  // With more values than this in each channel, its range is better known and an excess matters
  // less.
  constexpr double kFewValues = 1600;
  // One more input exceeds all the samples with a chance that falls as their number grows.
  constexpr double kFewSamples = 64;
  // The usual channel keeps this many steps, so a tensor that is coarse already gets no coarser.
  constexpr double kMinSteps = 4;
  constexpr double kMaxFactor = 4;
  const double doubt = std::min(1.0, std::sqrt(kFewValues / channels.count)) *
                       std::min(1.0, kFewSamples / static_cast<double>(samples));
  const double most =
      std::min(kMaxFactor, median_magnitude(channels.mean_square) / (kMinSteps * fitted.scale));
  const auto end_at = [&](int8_t level, const auto& extremes, const auto& usual) {
    const double factor = std::min(1 + doubt * (unevenness(extremes, usual) - 1), most);
    return dequantized(level, fitted.scale, fitted.zero_point) *
           static_cast<float>(std::max(factor, 1.0));
  };
  return affine_spanning(end_at(INT8_MIN, channels.low, channels.usual_low),
                         end_at(INT8_MAX, channels.high, channels.usual_high));
}

}  // namespace

void add_headroom(const Module& module, size_t method, std::span<const Channels> tensors,
                  std::span<const Sample> samples, const QuantizerConfig& settings,
                  const QuantizationOptions& options, Ranges& ranges) {
  if (tensors.empty()) return;
  Progress progress(options, "Widening ranges", std::ssize(samples));
  const auto seen = measure_channels(module, method, tensors, samples, settings, progress);
  progress.finish();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<SplitStatistics>& channels = seen[i];
    const std::optional<Affine> fitted = ranges.of(tensors[i].x);
    if (channels && fitted)
      ranges.set(tensors[i].x, with_headroom(*fitted, channels->all, samples.size()));
  }
}

}  // namespace rushlight
