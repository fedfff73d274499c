// The closer that each channel's range is fitted to the samples, the less is lost to rounding, and
// the more to saturation on other inputs: a late layer's channel may be silent until the one thing
// appears that it detects. So each way of fitting is made on one half of the samples, and judged on
// the other.
#include "compiler/quantize/channel_divisors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/quantize/weight_columns.h"

namespace rushlight {
namespace {

using Vector = std::vector<double>;

constexpr double squared(double x) { return x * x; }

// Uniform rounding has a variance of a twelfth of the step's square.
constexpr double rounding_noise(double step) { return squared(step) / 12; }

// The share of each channel's energy that int8 turns to noise, if its range is that of `fitted`.
Vector lost_shares(const Vector& divisors, const ChannelStatistics& fitted,
                   const ChannelStatistics& tried) {
  // About this many values lie near an extreme, as the pixels of one object do.
  constexpr double kNearExtreme = 8;
  double low = 0, high = 0;
  for (size_t c = 0; c < divisors.size(); ++c) {
    low = std::min(low, fitted.low[c] / divisors[c]);
    high = std::max(high, fitted.high[c] / divisors[c]);
  }
  Vector shares;
  for (size_t c = 0; c < divisors.size(); ++c) {
    const double excess =
        std::max({0.0, tried.high[c] - high * divisors[c], low * divisors[c] - tried.low[c]});
    const double noise = rounding_noise((high - low) * divisors[c] / UINT8_MAX) +
                         kNearExtreme * squared(excess) / tried.count;
    shares.push_back(noise < tried.mean_square[c] ? noise / tried.mean_square[c] : 1);
  }
  return shares;
}

// Predicts the noise that int8 adds to a layer's result, as a share of that result. It takes the
// channels to be independent.
class NoiseModel {
 public:
  NoiseModel(const Node& layer, const SplitStatistics& input)
      : columns_(layer), input_(input), energy_(input.all.mean.size()) {
    for_each_row(*columns_.weight, [&](int64_t row, const void* elements) {
      const auto* w = static_cast<const float*>(elements);
      for (int64_t c = 0; c < columns_.in_group; ++c) {
        float& largest = largest_.emplace_back();
        for (int64_t tap = 0; tap < columns_.taps; ++tap, ++w) {
          largest = std::max(largest, std::abs(*w));
          energy_[columns_.first_channel(row) + c] += squared(*w);
        }
      }
    });
    signal_ =
        std::inner_product(energy_.begin(), energy_.end(), input.all.mean_square.begin(), 0.0);
  }

  // What an error of 1 in a channel adds.
  double sensitivity(size_t channel) const { return signal_ > 0 ? energy_[channel] / signal_ : 0; }

  // These two take ranges from the samples of one half, and judge them on those of the other.

  // From rounding the layer's own input, and its weight, which undoes the divisors.
  double own_noise(const Vector& divisors, int fitted_half) const {
    const double weights = weight_noise(divisors, input_.halves[1 - fitted_half]);
    return (signal_ > 0 ? weights / signal_ : 0) + noise_from(input_, divisors, fitted_half);
  }

  // From rounding a tensor on its way to the layer.
  double noise_from(const SplitStatistics& rounded, const Vector& divisors, int fitted_half) const {
    const Vector shares =
        lost_shares(divisors, rounded.halves[fitted_half], rounded.halves[1 - fitted_half]);
    double total = 0;
    for (size_t c = 0; c < shares.size(); ++c)
      total += shares[c] * sensitivity(c) * input_.halves[1 - fitted_half].mean_square[c];
    return total;
  }

  // What an error of 1 adds in a channel of `earlier`, which a gate scales on its way to the layer.
  double sensitivity(size_t channel, const SplitStatistics& earlier) const {
    const double before = earlier.all.mean_square[channel];
    return before > 0 ? sensitivity(channel) * input_.all.mean_square[channel] / before : 0;
  }

 private:
  double weight_noise(const Vector& divisors, const ChannelStatistics& tried) const {
    double total = 0, inputs = 0;
    for (int64_t row = 0; row < columns_.weight->shape()[0]; ++row) {
      const int64_t first = columns_.first_channel(row);
      if (row % columns_.rows_in_group == 0) {
        inputs = 0;
        for (int64_t c = first; c < first + columns_.in_group; ++c)
          inputs += tried.mean_square[c] / squared(divisors[c]);
      }
      double largest = 0;
      for (int64_t c = 0; c < columns_.in_group; ++c)
        largest = std::max(largest, largest_[row * columns_.in_group + c] * divisors[first + c]);
      total += rounding_noise(largest / INT8_MAX) * static_cast<double>(columns_.taps) * inputs;
    }
    return total;
  }

  WeightColumns columns_;
  const SplitStatistics& input_;
  Vector energy_;               // The sum of the squared weights that read each channel.
  std::vector<float> largest_;  // For each row and channel.
  double signal_;
};

// How closely the divisors follow the channels' ranges.
struct Fit {
  double power;
  // A channel gets this many times the range that it had, up to that of the widest.
  double headroom;
};

// The range that each channel needs beside the zero point that they share.
class Spans {
 public:
  Spans(std::span<const ChannelStatistics* const> members, const Vector& sensitivity) {
    Vector low(sensitivity.size()), high(sensitivity.size()), spans(sensitivity.size());
    for (const ChannelStatistics* member : members) {
      for (size_t c = 0; c < low.size(); ++c) {
        low[c] = std::min(low[c], member->low[c]);
        high[c] = std::max(high[c], member->high[c]);
      }
    }
    constexpr int kZeroPoints = 64;
    double least = INFINITY;
    for (int zero = 1; zero < kZeroPoints; ++zero) {
      double total = 0;
      for (size_t c = 0; c < spans.size(); ++c) {
        spans[c] = std::max(-low[c] / zero, high[c] / (kZeroPoints - zero));
        total += sensitivity[c] * squared(spans[c]);
      }
      if (spans_.empty() || total < least) std::tie(spans_, least) = std::pair(spans, total);
    }
    // Any channel may have as much more range as adds a tenth of the usual channel's noise.
    const double allowance = 0.1 * least / static_cast<double>(spans.size());
    const double widest = std::ranges::max(spans_);
    for (size_t c = 0; c < spans_.size(); ++c) {
      const bool is_idle = allowance == 0 || sensitivity[c] == 0;
      spans_[c] = is_idle ? 1 : std::sqrt(squared(spans_[c]) + allowance / sensitivity[c]) / widest;
    }
  }

  Vector divisors(const Fit& fit) const {
    // This bounds how far a weight moves, and keeps float16's range within reach.
    constexpr double kSmallest = 0x1p-14;
    Vector divisors;
    for (const double span : spans_)
      divisors.push_back(std::clamp(std::pow(fit.headroom * span, fit.power), kSmallest, 1.0));
    return divisors;
  }

 private:
  Vector spans_;  // As shares of the widest.
};

}  // namespace

std::vector<Channels> channels_to_measure(const ChannelGroup& group) {
  std::vector<Channels> wanted = group.quantized;
  for (const Node* layer : group.layers_beyond) wanted.push_back(input_channels(*layer));
  return wanted;
}

std::optional<Vector> choose_divisors(const ChannelGroup& group,
                                      std::span<const std::optional<SplitStatistics>> seen) {
  std::vector<const SplitStatistics*> statistics;
  for (const std::optional<SplitStatistics>& each : seen) {
    if (!each) return std::nullopt;
    statistics.push_back(&*each);
  }
  std::vector<NoiseModel> own, beyond;  // Of the group's layers, and of those past its gates.
  std::vector<const SplitStatistics*> stored;                  // In int8, but read by no layer.
  std::array<std::vector<const ChannelStatistics*>, 3> parts;  // Each half, and all.
  for (size_t i = 0; i < group.quantized.size(); ++i) {
    const SplitStatistics& member = *statistics[i];
    for (const int half : {0, 1}) parts[half].push_back(&member.halves[half]);
    parts[2].push_back(&member.all);
    const size_t known = own.size();
    for (const Node* layer : group.layers) {
      if (layer->inputs[0] == group.quantized[i].x) own.emplace_back(*layer, member);
    }
    if (own.size() == known) stored.push_back(&member);
  }
  for (size_t i = 0; i < group.layers_beyond.size() && !stored.empty(); ++i)
    beyond.emplace_back(*group.layers_beyond[i], *statistics[group.quantized.size() + i]);
  Vector sensitivity(parts[2][0]->mean.size());
  for (size_t c = 0; c < sensitivity.size(); ++c) {
    for (const NoiseModel& model : own) sensitivity[c] += model.sensitivity(c);
    for (const NoiseModel& model : beyond) sensitivity[c] += model.sensitivity(c, *stored.back());
  }
  const std::array halves = {Spans(parts[0], sensitivity), Spans(parts[1], sensitivity)};
  const auto noise_of = [&](const Fit& fit) {
    double total = 0;
    for (const int half : {0, 1}) {
      const Vector divisors = halves[half].divisors(fit);
      for (const NoiseModel& model : own) total += model.own_noise(divisors, half);
      for (const SplitStatistics* rounded : stored) {
        for (const NoiseModel& model : own) total += model.noise_from(*rounded, divisors, half);
        for (const NoiseModel& model : beyond) total += model.noise_from(*rounded, divisors, half);
      }
    }
    return total;
  };

  // From the loosest fit to the closest. Each must gain a little to be worth its risk. The first
  // must gain 1.5 dB if the factors cost a multiplication, and 9 dB if they cost a step.
  constexpr Fit kFits[] = {{0.25, 1}, {0.5, 4}, {0.5, 1}, {1, 8},
                           {0.75, 1}, {1, 4},   {1, 2},   {1, 1}};
  constexpr double kMinGain = 1.05;
  constexpr std::array kMinGainByCost = {kMinGain, 1.4, 8.0};
  std::optional<Fit> best;
  double bound = noise_of({0, 1}) / kMinGainByCost[static_cast<size_t>(group.cost)];
  for (const Fit& fit : kFits) {
    if (const double noise = noise_of(fit); noise < bound) {
      best = fit;
      bound = noise / kMinGain;
    }
  }
  if (!best) return std::nullopt;
  return Spans(parts[2], sensitivity).divisors(*best);
}

}  // namespace rushlight
