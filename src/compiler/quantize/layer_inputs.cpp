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
#include "compiler/quantize/trial.h"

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
  const Node* layer;
  ConstantPtr weight;
  std::vector<float> factors;
};

// Takes rows of a layer's input, or for a convolution windows, as its weight is to read them.
class RowSampler {
 public:
  RowSampler(const Fitted& form, int64_t samples, int64_t block_size)
      : form_(form),
        moments_(groups_of(*form.layer), row_width(*form.weight), block_size),
        quota_(ceil_div(moments_.useful_rows(), samples)) {}

  bool has_rows_of(const Fitted& other) const {
    return form_.layer->is(kLinear) && other.layer->is(kLinear) &&
           form_.layer->inputs[0] == other.layer->inputs[0] && form_.factors == other.factors;
  }

  void add(const TensorView& x) {
    if (x.element_count() == 0) return;
    std::optional<WindowReader> windows;
    if (form_.layer->is(kConv)) windows.emplace(*form_.layer, x);
    const int64_t count = windows ? windows->count() : x.element_count() / x.shape().back();
    for (int64_t i = 0; i < std::min(count, quota_); ++i) {
      // Steps of the golden ratio spread evenly, and fall in with no row length.
      phase_ = std::fmod(phase_ + std::numbers::phi, 1);
      const int64_t index =
          count <= quota_ ? i : static_cast<int64_t>(phase_ * static_cast<double>(count));
      const std::span<float> row = moments_.next_row();
      if (windows) {
        windows->copy(index, row.data());
      } else {
        std::copy_n(x.as<float>() + index * row.size(), row.size(), row.begin());
      }
      if (!form_.factors.empty()) rotate(row, form_.factors);
    }
  }

  std::optional<ErrorFeedback> feedback() && { return std::move(moments_).feedback(); }

 private:
  const Fitted& form_;
  InputMoments moments_;
  int64_t quota_;  // Of rows from each sample.
  double phase_ = 0;
};

// A weight that is fitted to one reader's inputs would be worse for another's. Methods that share a
// weight are taken to use it alike, as those that read a prompt and a token do.
std::vector<Fitted> weights_to_fit(const Layers& layers, size_t method) {
  std::vector<int> readers(layers.size());
  for (const Layer& layer : layers) {
    if (layer.method == method || layer.node->is(kTake)) ++readers[layer.weight_id];
  }
  std::vector<Fitted> chosen;
  for (const Layer& layer : layers) {
    const Node& node = *layer.node;
    if (layer.method == method && is_integer(layer.scheme) && layer.why_unobserved.empty() &&
        (node.is(kLinear) || (node.is(kConv) && has_fixed_windows(node))) &&
        node.inputs[0].dtype() == DType::kF32 && readers[layer.weight_id] == 1) {
      // Under `auto`, a static layer may yet become dynamic.
      if (layer.rotation)
        chosen.push_back(
            {&node, layer.rotation->weight, elements_of<float>(*layer.rotation->factors)});
      if (!layer.rotation || !is_dynamic(layer.scheme)) chosen.push_back({&node, weight_of(node)});
    }
  }
  return chosen;
}

}  // namespace

WeightFeedback measure_feedback(const Module& module, const Layers& layers, const Samples& samples,
                                const QuantizerConfig& settings,
                                const QuantizationOptions& options) {
  WeightFeedback found;
  std::vector<std::vector<Fitted>> chosen(samples.size());
  int64_t input_count = 0;
  for (size_t method = 0; method < samples.size(); ++method) {
    if (!samples[method].empty()) chosen[method] = weights_to_fit(layers, method);
    for (const Fitted& form : chosen[method])
      input_count += groups_of(*form.layer) * row_width(*form.weight);
  }
  for (size_t method = 0; method < samples.size(); ++method) {
    const std::vector<Sample>& own = samples[method];
    Values inputs;
    std::vector<RowSampler> samplers;
    std::vector<std::vector<ConstantPtr>> weights;  // For each of those.
    for (const Fitted& form : chosen[method]) {
      const auto has_rows = [&](const RowSampler& sampler) { return sampler.has_rows_of(form); };
      const auto position = std::ranges::find_if(samplers, has_rows) - samplers.begin();
      if (position == std::ssize(inputs)) {
        inputs.push_back(form.layer->inputs[0]);
        samplers.emplace_back(form, std::ssize(own), block_size_for(input_count));
        weights.emplace_back();
      }
      weights[position].push_back(form.weight);
    }
    if (inputs.empty()) continue;

    Progress progress(options, "Fitting weights", std::ssize(own) + std::ssize(inputs));
    Trial trial(with_probes(module, method, inputs), method, settings);
    for (size_t index = 0; index < own.size(); ++index, progress.step()) {
      const std::span<const TensorView> values = trial.run(own[index], index);
      for (size_t i = 0; i < inputs.size(); ++i) samplers[i].add(values[i]);
    }
    for (size_t i = 0; i < inputs.size(); ++i, progress.step()) {
      std::optional<ErrorFeedback> feedback = std::move(samplers[i]).feedback();
      if (!feedback) continue;
      const auto shared = std::make_shared<const ErrorFeedback>(std::move(*feedback));
      for (const ConstantPtr& weight : weights[i]) found.emplace_back(weight, shared);
    }
    progress.finish();
  }
  return found;
}

}  // namespace rushlight
