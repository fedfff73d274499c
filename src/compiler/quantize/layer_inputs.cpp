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
#include "compiler/quantize/trial.h"

namespace rushlight {
namespace {

// Along one spatial dimension of a convolution.
struct WindowAxis {
  int64_t taps, stride, dilation, before, after;

  int64_t windows(int64_t size) const {
    return (size + before + after - (taps - 1) * dilation - 1) / stride + 1;
  }
  int64_t position(int64_t window, int64_t tap) const {
    return window * stride - before + tap * dilation;
  }
};

bool has_fixed_windows(const Node& conv) {
  const WindowParams params = window_params(conv);
  return std::ranges::all_of(joined(joined(params.strides, params.dilations),
                                    joined(params.pads_before, params.pads_after)),
                             &SymInt::is_constant);
}

int64_t groups_of(const Node& layer) { return layer.is(kConv) ? layer.integer("groups") : 1; }

// Takes rows of a layer's input, or for a convolution windows, in the order of the weight's
// columns.
class RowSampler {
 public:
  RowSampler(const Node& layer, int64_t samples, int64_t block_size)
      : moments_(groups_of(layer), row_width(*weight_of(layer)), block_size),
        quota_(ceil_div(moments_.useful_rows(), samples)) {
    if (!layer.is(kConv)) return;
    const WindowParams params = window_params(layer);
    for (const int i : {0, 1}) {
      axes_.push_back({weight_of(layer)->shape()[2 + i], params.strides[i].value(),
                       params.dilations[i].value(), params.pads_before[i].value(),
                       params.pads_after[i].value()});
    }
  }

  void add(const TensorView& x) {
    if (x.element_count() == 0) return;
    const int64_t count =
        axes_.empty() ? x.element_count() / x.shape().back()
                      : x.sizes[0] * axes_[0].windows(x.sizes[2]) * axes_[1].windows(x.sizes[3]);
    for (int64_t i = 0; i < std::min(count, quota_); ++i) {
      // Steps of the golden ratio spread evenly, and fall in with no row length.
      phase_ = std::fmod(phase_ + std::numbers::phi, 1);
      const int64_t index =
          count <= quota_ ? i : static_cast<int64_t>(phase_ * static_cast<double>(count));
      const std::span<float> row = moments_.next_row();
      if (axes_.empty()) {
        std::copy_n(x.as<float>() + index * row.size(), row.size(), row.begin());
      } else {
        copy_window(x, index, row.data());
      }
    }
  }

  std::optional<ErrorFeedback> feedback() && { return std::move(moments_).feedback(); }

 private:
  void copy_window(const TensorView& x, int64_t index, float* row) const {
    const int64_t channels = x.sizes[1], height = x.sizes[2], width = x.sizes[3];
    const WindowAxis &down = axes_[0], &across = axes_[1];
    const int64_t line = index / across.windows(width);
    const float* plane = x.as<float>() + line / down.windows(height) * channels * height * width;
    const int64_t top = line % down.windows(height), left = index % across.windows(width);
    for (int64_t c = 0; c < channels; ++c, plane += height * width) {
      for (int64_t i = 0; i < down.taps; ++i) {
        for (int64_t j = 0; j < across.taps; ++j) {
          const int64_t y = down.position(top, i), z = across.position(left, j);
          *row++ = y >= 0 && y < height && z >= 0 && z < width ? plane[y * width + z] : 0;
        }
      }
    }
  }

  InputMoments moments_;
  int64_t quota_;                 // Of rows from each sample.
  std::vector<WindowAxis> axes_;  // None for a `linear`.
  double phase_ = 0;
};

// A weight that is fitted to one reader's inputs would be worse for another's. Methods that share a
// weight are taken to use it alike, as those that read a prompt and a token do.
std::vector<const Node*> layers_to_fit(const Layers& layers, size_t method) {
  std::unordered_map<uint64_t, int> readers;
  for (const Layer& layer : layers) {
    if (layer.method == method || layer.node->is(kTake))
      ++readers[hash_of(*weight_of(*layer.node))];
  }
  std::vector<const Node*> chosen;
  for (const Layer& layer : layers) {
    const Node& node = *layer.node;
    if (layer.method == method && is_integer(layer.scheme) && layer.why_unobserved.empty() &&
        (node.is(kLinear) || (node.is(kConv) && has_fixed_windows(node))) &&
        node.inputs[0].dtype() == DType::kF32 && readers[hash_of(*weight_of(node))] == 1) {
      chosen.push_back(&node);
    }
  }
  return chosen;
}

}  // namespace

WeightFeedback measure_feedback(const Module& module, const Layers& layers, const Samples& samples,
                                const QuantizerConfig& settings,
                                const QuantizationOptions& options) {
  WeightFeedback found;
  std::vector<std::vector<const Node*>> chosen(samples.size());
  int64_t input_count = 0;
  for (size_t method = 0; method < samples.size(); ++method) {
    if (!samples[method].empty()) chosen[method] = layers_to_fit(layers, method);
    for (const Node* layer : chosen[method])
      input_count += groups_of(*layer) * row_width(*weight_of(*layer));
  }
  for (size_t method = 0; method < samples.size(); ++method) {
    const std::vector<Sample>& own = samples[method];
    Values inputs;
    std::vector<RowSampler> samplers;
    std::vector<std::vector<ConstantPtr>> weights;  // For each of those.
    std::unordered_map<int, size_t> of_linears;  // Which read the same rows, by their input's id.
    for (const Node* layer : chosen[method]) {
      const Value x = layer->inputs[0];
      const size_t position = layer->is(kLinear)
                                  ? of_linears.try_emplace(x.id(), inputs.size()).first->second
                                  : inputs.size();
      if (position == inputs.size()) {
        inputs.push_back(x);
        samplers.emplace_back(*layer, std::ssize(own), block_size_for(input_count));
        weights.emplace_back();
      }
      weights[position].push_back(weight_of(*layer));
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
