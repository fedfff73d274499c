// The noise of different layers is nearly additive, so keeping the noisiest layers in floats
// removes enough with the fewest. Each candidate is checked by running the whole program.
#include "compiler/quantize/search.h"

#include <algorithm>

#include "support/error.h"

namespace rushlight {
namespace {

// Ranking runs the model once for each layer, and needs no precise figures.
constexpr size_t kRankingSamples = 8;

class Search {
 public:
  Search(const Layers& asked, LayerRewriter& rewriter, const Samples& samples,
         const QuantizationOptions& options)
      : asked_(asked),
        rewriter_(rewriter),
        samples_(samples),
        options_(options),
        baseline_(rewriter.module(), samples, rewriter.settings()) {}

  Layers run() {
    if (is_met(asked_)) return asked_;
    Progress progress(options_, "Finding the layers to keep", 2 * std::ssize(asked_));
    const std::vector<size_t> order = noisiest_first(progress);

    // `high` layers in float32 are enough, and `low` are not.
    size_t low = 0;
    size_t high = order.size();
    while (high - low > 1) {
      const size_t middle = (low + high) / 2;
      (is_met(keeping(std::span(order).first(middle))) ? high : low) = middle;
      progress.step();
    }
    Layers layers = keeping(std::span(order).first(high));
    for (size_t i = high; i-- > 0; progress.step()) shrink(layers, order[i]);
    progress.finish();

    if (std::ranges::all_of(layers, [](const Layer& x) { return x.scheme == Scheme::kNone; })) {
      fail(
          "cannot reach a min SNR of {} dB with any layer quantized: the least harmful one alone "
          "gives {:.1f} dB, and all of them {:.1f} dB. Lower the figure, or do not quantize",
          *options_.min_snr, worst(baseline_, keeping(std::span(order).first(order.size() - 1))),
          worst(baseline_, asked_));
    }
    return layers;
  }

 private:
  double worst(const Baseline& baseline, const Layers& layers) const {
    const OutputRatios ratios = baseline.compare(rewriter_.apply(layers));
    if (ratios.empty()) {
      fail("min SNR: expected a float output and samples to measure it on; give calibration data");
    }
    return ratios.front().snr;
  }

  bool is_met(const Layers& layers) const { return worst(baseline_, layers) >= *options_.min_snr; }

  // The positions of the layers that are changed, by what each does to the outputs on its own.
  std::vector<size_t> noisiest_first(Progress& progress) const {
    const Baseline few(rewriter_.module(), first_of(samples_, kRankingSamples),
                       rewriter_.settings());
    std::vector<std::pair<double, size_t>> ranked;
    for (size_t i = 0; i < asked_.size(); ++i, progress.step()) {
      if (asked_[i].scheme != Scheme::kNone) ranked.emplace_back(worst(few, {asked_[i]}), i);
    }
    std::ranges::sort(ranked);
    std::vector<size_t> order(ranked.size());
    std::ranges::transform(ranked, order.begin(), &std::pair<double, size_t>::second);
    return order;
  }

  Layers keeping(std::span<const size_t> in_float32) const {
    Layers layers = asked_;
    for (const size_t i : in_float32) {
      layers[i].scheme = Scheme::kNone;
      layers[i].note = "kept for min SNR";
    }
    return layers;
  }

  // Gives a layer in float32 the smallest form that still meets the figure.
  void shrink(Layers& layers, size_t position) const {
    const Scheme precision = rewriter_.settings().precision;
    const Layer kept = layers[position];
    std::vector<Layer> forms = {asked_[position]};
    const Scheme scheme = forms[0].scheme;
    if (is_4_bit(scheme)) {
      assign(forms.emplace_back(kept),
             is_dynamic(scheme) ? Scheme::kInt8Dynamic : Scheme::kInt8Weights, Scheme::kNone);
    }
    if (precision != Scheme::kNone && precision != scheme) {
      assign(forms.emplace_back(kept), Scheme::kNone, precision);
    }
    for (const Layer& form : forms) {
      layers[position] = form;
      if (is_met(layers)) return;
    }
    layers[position] = kept;
  }

  const Layers& asked_;
  LayerRewriter& rewriter_;
  const Samples& samples_;
  const QuantizationOptions& options_;
  Baseline baseline_;
};

}  // namespace

Layers meet_min_snr(const Layers& layers, LayerRewriter& rewriter, const Samples& samples,
                    const QuantizationOptions& options) {
  return Search(layers, rewriter, samples, options).run();
}

}  // namespace rushlight
