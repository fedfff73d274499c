// The noise of different layers is nearly additive, so keeping the noisiest layers in floats
// removes enough with the fewest. Each candidate is checked by running the whole program.
#include "compiler/quantize/search.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/speed.h"

namespace rushlight {
namespace {

// In seconds. Ranking runs the model once for each layer, and needs no precise figures.
constexpr double kRankingEffort = 15;

bool is_unquantized(const Layers& layers) {
  return std::ranges::all_of(layers, [](const Layer& x) { return x.scheme == Scheme::kNone; });
}

class Search {
 public:
  Search(const Layers& asked, LayerRewriter& rewriter, const Baseline& baseline,
         const QuantizationOptions& options, std::optional<double> floor)
      : asked_(asked),
        rewriter_(rewriter),
        settings_(rewriter.settings()),
        baseline_(baseline),
        options_(options),
        floor_(floor) {}

  Choice run() {
    const Layers wanted = settings_.is_automatic ? fastest() : asked_;
    if (is_met(wanted)) return best_;
    const double at_first = last_quality_;
    Progress progress(options_, "Finding the layers to keep",
                      (settings_.is_automatic ? 5 : 2) * std::ssize(asked_));
    best_ = {asked_};
    for (Layer& layer : best_.layers) {
      if (layer.scheme != Scheme::kNone) layer = kept(layer);
    }
    settings_.is_automatic ? speed_up(progress) : quantize_most(progress);
    progress.finish();
    if (is_unquantized(best_.layers)) {
      const std::string alone =
          best_alone_ > -INFINITY
              ? fmt::format(", and the least harmful one alone {}", in_words(best_alone_))
              : "";
      throw FloorError(
          fmt::format("cannot reach a {} of {} with any layer quantized: quantizing all gives "
                      "{}{}. Lower the figure, "
                      "give calibration data that is like the real inputs, or do not quantize",
                      settings_.judges_logits ? "max KL" : "min SNR", in_words(floor_.value_or(0)),
                      in_words(at_first), alone));
    }
    return best_;
  }

 private:
  std::string in_words(double quality) const {
    return settings_.judges_logits ? fmt::format("{:.3g}", std::pow(10, -quality / 10))
                                   : fmt::format("{:.3g} dB", quality);
  }

  static Layer kept(Layer layer) {
    layer.scheme = Scheme::kNone;
    layer.note = kKeptNote;
    return layer;
  }

  // If so, they become the best so far.
  bool is_met(const Layers& layers) {
    OutputRatios outputs = baseline_.compare(rewriter_.apply(layers));
    last_quality_ = outputs.empty() ? INFINITY : quality_of(outputs.front());
    if (last_quality_ < floor_) return false;
    best_ = {layers, std::move(outputs)};
    return true;
  }

  // Gives the best layers those of `forms` that are not in float32, from the least harmful on, as
  // far as the floor allows. A form's harm is its noise over its worth. Returns the positions of
  // the rest, in that order.
  std::vector<size_t> take_least_harmful(const Layers& forms, std::span<const double> worth,
                                         Progress& progress) {
    const auto alone = baseline_.each_alone(forms, rewriter_, kRankingEffort, progress);
    std::vector<std::pair<double, size_t>> ranked;
    for (size_t i = 0; i < forms.size(); ++i) {
      if (forms[i].scheme == Scheme::kNone) continue;
      const double quality = alone[i] ? quality_of(*alone[i]) : INFINITY;
      if (alone[i]) best_alone_ = std::max(best_alone_, quality);
      ranked.emplace_back(-quality - 10 * std::log10(worth[i]), i);
    }
    std::ranges::sort(ranked);
    const Layers before = best_.layers;
    size_t low = 0;  // So many are met, and `high` are not.
    for (size_t high = ranked.size(); high - low > 1; progress.step()) {
      const size_t middle = (low + high) / 2;
      Layers layers = before;
      for (const auto& [harm, i] : std::span(ranked).first(middle)) layers[i] = forms[i];
      (is_met(layers) ? low : high) = middle;
    }
    std::vector<size_t> rest;
    for (const auto& [harm, i] : std::span(ranked).subspan(low)) rest.push_back(i);
    return rest;
  }

  void quantize_most(Progress& progress) {
    for (const size_t i : take_least_harmful(asked_, std::vector(asked_.size(), 1.0), progress)) {
      shrink(i);
      progress.step();
    }
  }

  // Gives a layer in float32 the smallest form that still meets the floor.
  void shrink(size_t position) {
    const Scheme precision = settings_.precision;
    Layers layers = best_.layers;
    std::vector<Layer> forms = {asked_[position]};
    const Scheme scheme = forms[0].scheme;
    if (is_4_bit(scheme)) {
      assign(forms.emplace_back(layers[position]), in_8_bits(scheme), Scheme::kNone);
    }
    if (precision != Scheme::kNone && precision != scheme) {
      assign(forms.emplace_back(layers[position]), Scheme::kNone, precision);
    }
    for (const Layer& form : forms) {
      layers[position] = form;
      if (is_met(layers)) return;
    }
  }

  Layers fastest() const { return fastest_forms(asked_, rewriter_); }

  // Each round offers the layers a less precise scheme, where that is faster than what they have,
  // until each has the one that it would without a floor.
  void speed_up(Progress& progress) {
    const Layers fastest_of_all = fastest();
    std::vector<bool> has_had_its_round(asked_.size());
    for (const Scheme scheme : automatic_schemes(settings_)) {
      Layers offers = asked_, all = best_.layers;
      std::vector<double> savings(asked_.size());
      for (size_t i = 0; i < asked_.size(); ++i) {
        std::optional<Layer> form;
        if (!has_had_its_round[i]) form = automatic_form(asked_[i], scheme, settings_);
        if (scheme == fastest_of_all[i].scheme) has_had_its_round[i] = true;
        if (form) savings[i] = cycles_of(all[i], rewriter_) - cycles_of(*form, rewriter_);
        offers[i] = form && savings[i] > 0 ? *form : kept(asked_[i]);
        if (offers[i].scheme == Scheme::kNone) continue;
        if (scheme != fastest_of_all[i].scheme) offers[i].note = kKeptNote;
        all[i] = offers[i];
      }
      if (!is_unquantized(offers) && !is_met(all)) take_least_harmful(offers, savings, progress);
    }
  }

  const Layers& asked_;
  LayerRewriter& rewriter_;
  const QuantizerConfig& settings_;
  const Baseline& baseline_;
  const QuantizationOptions& options_;
  std::optional<double> floor_;
  Choice best_;
  double last_quality_ = 0;
  double best_alone_ = -INFINITY;
};

// Fixed ranges suit the samples that they were fitted to better than other inputs: by 2 to 3 dB
// with a few dozen photos. The default floor is meant for those others.
double margin_for(const Layers& layers, const Baseline& baseline,
                  const QuantizationOptions& options) {
  constexpr double kMargin = 3;
  constexpr double kFewSamples = 64;
  if (options.min_snr || options.max_kl || options.validation ||
      std::ranges::none_of(layers, needs_calibration))
    return 0;
  return kMargin * std::min(1.0, kFewSamples / static_cast<double>(total_of(baseline.samples())));
}

}  // namespace

Choice meet_floor(const Layers& layers, LayerRewriter& rewriter, const Baseline& baseline,
                  const QuantizationOptions& options) {
  const std::optional<double> floor = rewriter.settings().floor;
  const auto search = [&](std::optional<double> figure) {
    return Search(layers, rewriter, baseline, options, figure).run();
  };
  // Another runtime may have no floats for a layer that only the margin held back.
  const double margin = rewriter.settings().storage ? 0 : margin_for(layers, baseline, options);
  if (!floor || margin == 0) return search(floor);
  try {
    return search(*floor + margin);
  } catch (const FloorError&) {
    return search(floor);
  }
}

}  // namespace rushlight
