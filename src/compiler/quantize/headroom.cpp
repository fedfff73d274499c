#include "compiler/quantize/headroom.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/frames.h"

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

// Whether it is a pointwise convolution or a classifier that reads a small image, directly or
// through a global pool.
bool is_in_the_last_stage(const Node& layer) {
  Value x = layer.inputs[0];
  if (layer.is(kLinear)) {
    const Node* flattening = x.made_by(kReshape);
    if (flattening == nullptr ||
        flattening->inputs[0].shape() != Shape{x.size(0), x.shape().back(), 1, 1})
      return false;
    x = flattening->inputs[0];
  } else if (!is_late_and_pointwise(layer)) {
    return false;
  }
  const Node* pool = x.made_by(kReduce);
  return pool == nullptr || has_few_pixels(pool->inputs[0]);
}

}  // namespace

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

bool needs_dynamic_ranges(const Node& layer, const ChannelStatistics& input) {
  // Noise has an unevenness of about 1.5 in so few pixels.
  constexpr double kMinUnevenness = 1.6;
  return is_in_the_last_stage(layer) &&
         std::max(unevenness(input.low, input.usual_low),
                  unevenness(input.high, input.usual_high)) >= kMinUnevenness;
}

}  // namespace rushlight
