#include "compiler/quantize/noise.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/observer.h"
#include "compiler/quantize/trial.h"

namespace rushlight {
namespace {

class NoiseMeter {
 public:
  /// Both are row-major floats.
  void add(const TensorView& exact, const TensorView& found) {
    if (!std::ranges::equal(exact.shape(), found.shape())) {  // Sizes may depend on data.
      noise_ = INFINITY;
      return;
    }
    const bool is_float32 = exact.dtype == DType::kF32;
    for (int64_t i = 0, count = exact.element_count(); i < count; ++i) {
      const double wanted = is_float32 ? exact.as<float>()[i] : load(exact, i).real();
      const double actual = is_float32 ? found.as<float>()[i] : load(found, i).real();
      if (std::isnan(wanted) || (std::isinf(wanted) && actual == wanted)) continue;
      const double size = std::abs(wanted);
      if (size < kSmallestMask) {
        signal_ += wanted * wanted;
        largest_ = std::max(largest_, size);
      } else {
        huge_signal_ += wanted * wanted;
        smallest_huge_ = std::min(smallest_huge_, size);
      }
      noise_ += (actual - wanted) * (actual - wanted);
    }
  }

  double decibels() const {
    if (noise_ == 0) return INFINITY;
    // What a mask put there is not signal.
    const bool is_masked = largest_ > 0 && smallest_huge_ > kGapBelowMask * largest_;
    const double signal = signal_ + (is_masked ? 0 : huge_signal_);
    return std::isfinite(noise_) ? 10 * std::log10(signal / noise_) : -INFINITY;
  }

 private:
  double signal_ = 0;
  double largest_ = 0;
  double huge_signal_ = 0;
  double smallest_huge_ = INFINITY;
  double noise_ = 0;
};

}  // namespace

Baseline::Baseline(const Module& module, Samples samples, const QuantizerConfig& settings)
    : settings_(settings), samples_(std::move(samples)), results_(samples_.size()) {
  for (size_t method = 0; method < samples_.size(); ++method) {
    if (samples_[method].empty()) continue;
    Trial trial(module, method, settings);
    for (size_t index = 0; index < samples_[method].size(); ++index) {
      Sample& kept = results_[method].emplace_back();
      for (const TensorView& result : trial.run(samples_[method][index], index))
        kept.push_back(copy_of(result));
    }
  }
}

OutputRatios Baseline::compare(const Module& changed) const {
  OutputRatios ratios;
  for (size_t method = 0; method < samples_.size(); ++method) {
    if (samples_[method].empty()) continue;
    Trial trial(changed, method, settings_);
    const Sample& first = results_[method][0];
    std::vector<NoiseMeter> meters(first.size());
    for (size_t index = 0; index < samples_[method].size(); ++index) {
      const std::span<const TensorView> found = trial.run(samples_[method][index], index);
      for (size_t i = 0; i < meters.size(); ++i) {
        if (is_float(found[i].dtype)) meters[i].add(results_[method][index][i].view, found[i]);
      }
    }
    for (int i = 0; i < std::ssize(meters); ++i) {
      if (!is_float(first[i].view.dtype)) continue;
      const double snr = meters[i].decibels();
      ratios.insert(std::ranges::upper_bound(ratios, snr, {}, &QuantizationReport::Output::snr),
                    {changed.methods[method].name, i, snr});
    }
  }
  return ratios;
}

std::vector<std::optional<double>> measure_layers(const Layers& layers, LayerRewriter& rewriter,
                                                  const Samples& samples) {
  const Module& module = rewriter.module();
  std::unordered_map<const Node*, size_t> positions;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].scheme != Scheme::kNone) positions[layers[i].node] = i;
  }
  std::vector<std::optional<double>> ratios(layers.size());
  for (size_t method = 0; method < samples.size(); ++method) {
    // Each layer gets a quantized twin, whose result goes no further.
    std::vector<size_t> twins;
    const Module probed = with_probes(module, method, [&](const Node& original, const Node& copy) {
      const auto found = positions.find(&original);
      if (found == positions.end()) return Values();
      twins.push_back(found->second);
      return Values{copy.outputs[0], rewriter.add_quantized(layers[found->second], copy)};
    });
    if (twins.empty() || samples[method].empty()) continue;
    Trial trial(probed, method, rewriter.settings());
    std::vector<NoiseMeter> meters(twins.size());
    for (size_t index = 0; index < samples[method].size(); ++index) {
      const std::span<const TensorView> pairs = trial.run(samples[method][index], index);
      for (size_t i = 0; i < meters.size(); ++i) meters[i].add(pairs[2 * i], pairs[2 * i + 1]);
    }
    for (size_t i = 0; i < twins.size(); ++i) ratios[twins[i]] = meters[i].decibels();
  }
  return ratios;
}

}  // namespace rushlight
