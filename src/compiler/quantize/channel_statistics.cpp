#include "compiler/quantize/channel_statistics.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reductions.h"
#include "compiler/quantize/trial.h"

namespace rushlight {
namespace {

constexpr size_t kResultsOfEach = 4;

Values statistics_of(Value x, int channel_dim) {
  Dims others = row_major(x.rank());
  std::erase(others, channel_dim);
  return {reduce(Combiner::kMin, x, others), reduce(Combiner::kMax, x, others),
          reduce(Combiner::kMean, x, others), reduce(Combiner::kMean, x * x, others)};
}

void add_sample(Value x, std::span<const TensorView> results, ChannelStatistics& total) {
  const auto channels = static_cast<size_t>(results[0].element_count());
  const double count = std::max(
      1.0, static_cast<double>(product(x.shape()).example()) / static_cast<double>(channels));
  total.count += count;
  for (auto* each : {&total.low, &total.high, &total.usual_low, &total.usual_high, &total.mean,
                     &total.mean_square})
    each->resize(channels);
  const auto average = [&](double& mean, double own) {
    mean += (own - mean) * count / total.count;
  };
  for (size_t c = 0; c < channels; ++c) {
    const auto at = [&](int i) { return double{results[i].as<float>()[c]}; };
    total.low[c] = std::min(total.low[c], at(0));
    total.high[c] = std::max(total.high[c], at(1));
    average(total.usual_low[c], std::min(at(0), 0.0));
    average(total.usual_high[c], std::max(at(1), 0.0));
    average(total.mean[c], at(2));
    average(total.mean_square[c], at(3));
  }
}

// What is fitted to one row would cancel that row's errors, and nothing else's.
bool is_informative(const ChannelStatistics& channels) {
  double squares = 0, variance = 0;
  for (size_t c = 0; c < channels.mean.size(); ++c) {
    squares += channels.mean_square[c];
    variance += channels.mean_square[c] - channels.mean[c] * channels.mean[c];
  }
  constexpr double kRounding = 1e-6;
  return std::isfinite(squares) && variance > kRounding * squares;
}

}  // namespace

std::vector<std::optional<SplitStatistics>> measure_channels(const Module& module, size_t method,
                                                             std::span<const Channels> wanted,
                                                             std::span<const Sample> samples,
                                                             const QuantizerConfig& settings,
                                                             Progress& progress,
                                                             const Onlooker& onlooker) {
  std::vector<std::optional<SplitStatistics>> found(wanted.size());
  Values values;
  std::vector<size_t> positions;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto [x, dim] = wanted[i];
    const auto may_be_zero = [](const SymInt& size) { return size.stage() > 0 || size == 0; };
    if (!x.size(dim).is_constant() || std::ranges::any_of(x.shape(), may_be_zero)) continue;
    values.push_back(x);
    positions.push_back(i);
  }
  values.insert(values.end(), onlooker.values.begin(), onlooker.values.end());
  if (values.empty()) return found;
  const auto probe = [&](size_t i, Value copy) {
    return i < positions.size() ? statistics_of(copy, wanted[positions[i]].dim) : Values{copy};
  };
  Trial trial(with_probes(module, method, values, probe), method, settings);
  std::vector<SplitStatistics> totals(positions.size());
  const size_t middle = samples.size() / 2;
  for (size_t index = 0; index < samples.size(); ++index, progress.step()) {
    const std::span<const TensorView> results = trial.run(samples[index], index);
    if (onlooker.see) onlooker.see(results.last(onlooker.values.size()));
    for (size_t i = 0; i < totals.size(); ++i) {
      const std::span own = results.subspan(i * kResultsOfEach);
      add_sample(values[i], own, totals[i].all);
      if (index < std::max<size_t>(middle, 1)) add_sample(values[i], own, totals[i].halves[0]);
      if (index >= middle) add_sample(values[i], own, totals[i].halves[1]);
    }
  }
  for (size_t i = 0; i < totals.size(); ++i) {
    if (is_informative(totals[i].all)) found[positions[i]] = std::move(totals[i]);
  }
  return found;
}

}  // namespace rushlight
