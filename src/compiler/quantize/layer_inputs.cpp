#include "compiler/quantize/layer_inputs.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/rotation.h"
#include "compiler/quantize/staged_trial.h"
#include "support/parallel.h"

namespace rushlight {
namespace {

bool has_fixed_windows(const Node& conv) {
  const WindowParams params = window_params(conv);
  return std::ranges::all_of(joined(joined(params.strides, params.dilations),
                                    joined(params.pads_before, params.pads_after)),
                             &SymInt::is_constant);
}

int64_t groups_of(const Node& layer) { return layer.is(kConv) ? layer.integer("groups") : 1; }

// Copies the window of `conv` at one of its positions, in the order of the weight's columns.
class WindowReader {
 public:
  WindowReader(const Node& conv, const TensorView& x) : x_(x) {
    const WindowParams params = window_params(conv);
    for (const int axis : {0, 1}) {
      taps_[axis] = weight_of(conv)->shape()[2 + axis];
      counts_[axis] = window_count(x.sizes[2 + axis], taps_[axis], params, axis).value();
      strides_[axis] = params.strides[axis].value();
      dilations_[axis] = params.dilations[axis].value();
      pads_[axis] = params.pads_before[axis].value();
    }
  }

  int64_t count() const { return x_.sizes[0] * counts_[0] * counts_[1]; }

  void copy(int64_t position, float* row) const {
    Op::Window window;
    window.strides = strides_;
    window.dilations = dilations_;
    window.pads_before = pads_;
    const int64_t channels = x_.sizes[1], height = x_.sizes[2], width = x_.sizes[3];
    const int64_t line = position / counts_[1];
    const float* plane = x_.as<float>() + line / counts_[0] * channels * height * width;
    const int64_t top = line % counts_[0], left = position % counts_[1];
    for (int64_t c = 0; c < channels; ++c, plane += height * width) {
      for (int64_t i = 0; i < taps_[0]; ++i) {
        for (int64_t j = 0; j < taps_[1]; ++j) {
          const int64_t y = window.source(0, top, i), z = window.source(1, left, j);
          *row++ = y >= 0 && y < height && z >= 0 && z < width ? plane[y * width + z] : 0;
        }
      }
    }
  }

 private:
  const TensorView& x_;
  std::array<int64_t, 2> taps_, counts_, strides_, dilations_, pads_;
};

// One form of a layer's weight, with the factors of its rotation if it has one.
struct Fitted {
  const Layer* layer;
  ConstantPtr weight;
  std::vector<float> factors;

  const Node& node() const { return *layer->node; }
};

// Takes rows of a layer's input, or for a convolution windows, as its weight is to read them.
class RowSampler {
 public:
  RowSampler(const Fitted& form, int64_t samples)
      : forms({form}),
        moments_(groups_of(form.node()), row_width(*form.weight)),
        quota_(ceil_div(moments_.useful_rows(), samples)) {}

  /// The weights that read these rows.
  std::vector<Fitted> forms;

  Value input() const { return forms[0].node().inputs[0]; }
  int64_t size() const { return moments_.size(); }
  bool has_rows_of(const Fitted& other) const {
    return forms[0].node().is(kLinear) && other.node().is(kLinear) &&
           input() == other.node().inputs[0] && forms[0].factors == other.factors;
  }

  void add(const TensorView& x) {
    if (x.element_count() == 0) return;
    const Fitted& form = forms[0];
    std::optional<WindowReader> windows;
    if (form.node().is(kConv)) windows.emplace(form.node(), x);
    const int64_t count = windows ? windows->count() : x.element_count() / x.shape().back();
    for (int64_t i = 0; i < std::min(count, quota_); ++i) {
      // Steps of the golden ratio spread evenly, and fall in with no row length.
      phase_ = std::fmod(phase_ + std::numbers::phi, 1);
      // A sequence's first token is often far larger than the rest, and must not be missed.
      const int64_t index = count <= quota_ || (i == 0 && quota_ > 1 && !windows)
                                ? i
                                : static_cast<int64_t>(phase_ * static_cast<double>(count));
      const std::span<float> row = moments_.next_row();
      if (windows) {
        windows->copy(index, row.data());
      } else {
        std::copy_n(x.as<float>() + index * row.size(), row.size(), row.begin());
      }
      if (!form.factors.empty()) rotate(row, form.factors);
    }
  }

  std::optional<ErrorFeedback> feedback() && { return std::move(moments_).feedback(); }

 private:
  InputMoments moments_;
  int64_t quota_;  // Of rows from each sample.
  double phase_ = 0;
};

// A weight that is fitted to one reader's inputs would be worse for another's. Methods that share a
// weight are taken to use it alike, as those that read a prompt and a token do, so it is fitted in
// the first of them that has samples. A tied table does not count, since its head loses far more by
// rounding.
std::vector<RowSampler> samplers_for(const Layers& layers, size_t method, const Samples& samples) {
  std::vector<int> readers(layers.size());
  std::vector<size_t> fitted_in(layers.size(), SIZE_MAX);
  for (const Layer& layer : layers) {
    if (layer.node->is(kTake)) continue;
    if (layer.method == method) ++readers[layer.weight_id];
    if (layer.shows_inputs && !samples[layer.method].empty())
      fitted_in[layer.weight_id] = std::min(fitted_in[layer.weight_id], layer.method);
  }
  std::vector<RowSampler> samplers;
  const auto add = [&](const Fitted& form) {
    const auto same =
        std::ranges::find_if(samplers, [&](const RowSampler& x) { return x.has_rows_of(form); });
    if (same != samplers.end()) return same->forms.push_back(form);
    samplers.emplace_back(form, std::ssize(samples[method]));
  };
  for (const Layer& layer : layers) {
    const Node& node = *layer.node;
    if (layer.method == method && !samples[method].empty() &&
        fitted_in[layer.weight_id] == method && is_integer(layer.scheme) && layer.shows_inputs &&
        (node.is(kLinear) || (node.is(kConv) && has_fixed_windows(node))) &&
        node.inputs[0].dtype() == DType::kF32 && readers[layer.weight_id] == 1) {
      // Under `auto`, a static layer may yet become dynamic.
      if (layer.rotation)
        add({&layer, layer.rotation->weight, elements_of<float>(*layer.rotation->factors)});
      if (!layer.rotation || !is_dynamic(layer.scheme)) add({&layer, weight_of(node)});
    }
  }
  return samplers;
}

// Some rows stand for all.
double noise_of(const ConstantPtr& exact, const QuantizedWeight& rounded,
                const ErrorFeedback& feedback) {
  constexpr int64_t kRows = 64;
  const auto first_rows = [&](const ConstantPtr& weight) {
    return elements_of<float>(
        *stored_constant(weight->read_rows(0, std::min(kRows, weight->shape()[0]))));
  };
  const std::vector<float> weights = first_rows(in_float32(exact));
  std::vector<float> errors = first_rows(in_floats(rounded));
  std::ranges::transform(errors, weights, errors.begin(), std::minus());
  const double signal = feedback.energy_of(weights);
  return signal > 0 ? feedback.energy_of(errors) / signal : 0;
}

class WeightFitter {
 public:
  // If it `keeps_feedback`, a weight is also fitted in any other form that the search may ask for.
  WeightFitter(WeightStore& store, const QuantizerConfig& settings, bool keeps_feedback)
      : store_(store), settings_(settings), keeps_feedback_(keeps_feedback) {}

  WeightNoise noise;

  void fit(std::span<RowSampler> samplers, StagedTrial& trial, Progress& progress) {
    trial.run(samplers.size(), [&](std::span<const TensorView> inputs) {
      parallel_for(std::ssize(samplers), [&](int64_t i) { samplers[i].add(inputs[i]); });
      progress.step();
    });
    std::vector<std::shared_ptr<const ErrorFeedback>> found(samplers.size());
    parallel_for(std::ssize(samplers), [&](int64_t i) {
      if (std::optional<ErrorFeedback> feedback = std::move(samplers[i]).feedback())
        found[i] = std::make_shared<const ErrorFeedback>(std::move(*feedback));
    });
    for (size_t i = 0; i < samplers.size(); ++i, progress.step()) {
      if (found[i] == nullptr) continue;
      for (const Fitted& form : samplers[i].forms) round(form, found[i]);
    }
  }

 private:
  void round(const Fitted& form, const std::shared_ptr<const ErrorFeedback>& feedback) {
    const Layer& layer = *form.layer;
    store_.set_feedback(form.weight, feedback);
    if (is_4_bit(layer.scheme))
      noise[layer.weight_id] =
          noise_of(form.weight, store_.quantized(form.weight, layer.scheme), *feedback);
    if (keeps_feedback_) return;
    store_.quantized(form.weight, layer.scheme);
    if (settings_.is_automatic && form.node().is(kLinear))
      store_.quantized(form.weight, Scheme::kInt4);
    store_.set_feedback(form.weight, nullptr);
  }

  WeightStore& store_;
  const QuantizerConfig& settings_;
  bool keeps_feedback_;
};

}  // namespace

WeightNoise fit_weights(const Module& module, const Layers& layers, const Samples& samples,
                        const QuantizerConfig& settings, const QuantizationOptions& options,
                        WeightStore& store) {
  // Moments of up to 256 MB are gathered at once, and kept. A larger model has stages of half that,
  // since each also holds its weights in floats.
  constexpr int64_t kKeptFloats = int64_t{1} << 26;
  std::vector<std::vector<RowSampler>> all;
  int64_t total = 0;
  for (size_t method = 0; method < samples.size(); ++method) {
    for (const RowSampler& sampler : all.emplace_back(samplers_for(layers, method, samples)))
      total += sampler.size();
  }
  const int64_t stage_floats = total <= kKeptFloats ? kKeptFloats : kKeptFloats / 2;
  WeightFitter fitter(store, settings, total <= kKeptFloats);
  for (size_t method = 0; method < samples.size(); ++method) {
    std::span rest = all[method];
    if (rest.empty()) continue;
    Values inputs;
    std::vector<size_t> stages;
    int64_t room = 0;
    for (const RowSampler& sampler : rest) {
      inputs.push_back(sampler.input());
      if (sampler.size() > room) {
        stages.push_back(0);
        room = stage_floats;
      }
      room -= sampler.size();
      ++stages.back();
    }
    Progress progress(options, "Fitting weights",
                      std::ssize(stages) * std::ssize(samples[method]) + std::ssize(rest));
    StagedTrial trial(module, method, samples[method], std::move(inputs), settings);
    for (const size_t count : stages) {
      fitter.fit(rest.first(count), trial, progress);
      rest = rest.subspan(count);
    }
    progress.finish();
  }
  return std::move(fitter.noise);
}

}  // namespace rushlight
