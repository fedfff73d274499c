#include "compiler/quantize/rotation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/quantize/channel_statistics.h"
#include "compiler/quantize/frames.h"
#include "compiler/quantize/weight_columns.h"
#include "compiler/quantize/weights.h"
#include "support/disjoint_sets.h"

namespace rushlight {
namespace {

using Vector = std::vector<double>;

bool can_rotate(const Layer& layer, const QuantizerConfig& settings) {
  const Node& node = *layer.node;
  // A table only follows the layer that it is tied to. A small one would not repay storing the
  // matrix that turns its rows back.
  if (node.is(kTake)) {
    constexpr int64_t kFewestWeights = int64_t{1} << 19;
    const Shape& shape = node.inputs[0].shape();
    return !is_integer(layer.scheme) ||
           (shape[1].value() % kRotationBlock == 0 && product(shape).value() >= kFewestWeights);
  }
  const bool may_be_dynamic =
      is_dynamic(layer.scheme) || (layer.scheme == Scheme::kInt8 && settings.is_automatic);
  if (!may_be_dynamic || (node.is(kConv) && !has_frames(node))) return false;
  const WeightColumns columns(node);
  // A window has the channels of one tap after those of another, and no block may span two.
  return columns.in_group >= kRotationBlock &&
         (columns.taps == 1 || columns.in_group % kRotationBlock == 0);
}

// Rotated weights are normally distributed. That is no loss for trained ones, whose tails are
// heavier, but uniform or ternary ones would be rounded more coarsely than they are now.
bool gains_by_rotation(const ConstantPtr& weight) {
  // The normal distribution has 3, and the uniform 1.8.
  constexpr double kMinKurtosis = 2.4;
  // Far enough below the largest float that no rotated weight is infinite.
  constexpr double kMaxSquares = 0x1p200;
  double fourth_powers = 0, squared_variances = 0;
  bool is_in_range = true;
  const auto width = static_cast<size_t>(row_width(*weight));
  for_each_row(*in_float32(weight), [&](int64_t, const void* row) {
    double squares = 0;
    for (const double w : std::span(static_cast<const float*>(row), width)) {
      squares += w * w;
      fourth_powers += w * w * (w * w);
    }
    squared_variances += squares * squares / static_cast<double>(width);
    is_in_range &= squares < kMaxSquares;
  });
  return is_in_range && fourth_powers > kMinKurtosis * squared_variances;
}

bool is_in_a_block(size_t channel, size_t count) {
  return channel < count / kRotationBlock * kRotationBlock;
}

// Chooses the factors for layers that have their input or their weight in common. After a rotation,
// the noise is proportional to the energy of the inputs times that of the weights. That product is
// least if each channel has as much energy in one as in the other.
class Balance {
 public:
  void add_weight(const Node& layer) {
    const WeightColumns columns(layer);
    weights_.resize(columns.in_group);
    for_each_row(*in_float32(columns.weight), [&](int64_t, const void* row) {
      const auto* w = static_cast<const float*>(row);
      for (double& total : weights_) {
        for (int64_t tap = 0; tap < columns.taps; ++tap, ++w) total += double{*w} * *w;
      }
    });
  }

  void add_input(const Vector& mean_squares) {
    inputs_.resize(mean_squares.size());
    std::ranges::transform(inputs_, mean_squares, inputs_.begin(), std::plus());
  }

  // Nothing may be added after this.
  const ConstantPtr& factors() {
    if (factors_ != nullptr) return factors_;
    // Random signs keep what the channels share, such as a mean, from adding up in one place.
    std::mt19937 signs;  // NOLINT(cert-msc*): each compilation must give the same file.
    const Vector sizes = relative_sizes();
    std::vector<float> factors;
    for (size_t c = 0; c < sizes.size(); ++c) {
      // No sum can overflow, and the channels after the last block end as large as the others.
      const double size =
          sizes[c] / (is_in_a_block(c, sizes.size()) ? kRotationBlock : std::sqrt(kRotationBlock));
      factors.push_back(static_cast<float>(signs() % 2 == 0 ? size : -size));
    }
    return factors_ = vector_constant<float>(DType::kF32, factors);
  }

 private:
  // The largest is 1.
  Vector relative_sizes() const {
    // A channel that was nearly silent in the samples may not be in other inputs. So each is taken
    // to add this much more to the result, as a share of what the mean channel adds.
    constexpr double kDoubt = 0.01;
    // This bounds how far a weight moves.
    constexpr double kSmallest = 0x1p-14;
    Vector sizes(weights_.size(), 1);
    const Vector inputs = inputs_.empty() ? sizes : inputs_;
    const double doubt = kDoubt / static_cast<double>(sizes.size()) *
                         std::inner_product(inputs.begin(), inputs.end(), weights_.begin(), 0.0);
    if (doubt == 0) return sizes;
    for (size_t c = 0; c < sizes.size(); ++c)
      sizes[c] = std::sqrt(weights_[c] / std::sqrt(inputs[c] * weights_[c] + doubt));
    const double largest = std::ranges::max(sizes);
    for (double& size : sizes) size = std::max(size / largest, kSmallest);
    return sizes;
  }

  // Each channel's sum of squares. With no samples, the inputs have none.
  Vector inputs_;
  Vector weights_;
  ConstantPtr factors_;
};

ConstantPtr rotated_weight(const ConstantPtr& weight, const Constant& factors) {
  std::vector<float> inverses = elements_of<float>(factors);
  for (size_t c = 0; c < inverses.size(); ++c)
    inverses[c] = 1 / inverses[c] / (is_in_a_block(c, inverses.size()) ? kRotationBlock : 1);
  const auto width = static_cast<size_t>(row_width(*weight));
  return map_rows(in_float32(weight), DType::kF32, weight->shape(),
                  [inverses, width](int64_t, const void* from, void* to) {
                    std::copy_n(static_cast<const float*>(from), width, static_cast<float*>(to));
                    rotate({static_cast<float*>(to), width}, inverses);
                  });
}

}  // namespace

std::vector<size_t> layers_to_rotate(const Layers& layers, const QuantizerConfig& settings) {
  // Another runtime has no such op.
  if (settings.storage || !settings.per_channel) return {};
  // If one reader of a weight went without, it would have to be stored twice.
  std::vector<bool> is_refused(layers.size()), is_rotated(layers.size());
  for (const Layer& layer : layers) {
    if (!can_rotate(layer, settings)) is_refused[layer.weight_id] = true;
    if (!layer.node->is(kTake)) is_rotated[layer.weight_id] = true;
  }
  std::vector<size_t> chosen;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].weight_id == i)
      is_rotated[i] =
          is_rotated[i] && !is_refused[i] && gains_by_rotation(weight_of(*layers[i].node));
    if (is_rotated[layers[i].weight_id]) chosen.push_back(i);
  }
  return chosen;
}

void add_rotations(const Module& module, Layers& layers, const Samples& samples,
                   const QuantizerConfig& settings, const QuantizationOptions& options) {
  const std::vector<size_t> chosen = layers_to_rotate(layers, settings);
  // With the same factors, the readers of an input share the step that quantizes it.
  DisjointSets sets(static_cast<int>(layers.size()));
  std::map<std::pair<const Type*, int>, size_t> first_readers;
  std::vector<std::vector<size_t>> observed(samples.size());  // One reader of each input.
  for (const size_t i : chosen) {
    const Layer& layer = layers[i];
    sets.join(static_cast<int>(i), static_cast<int>(layer.weight_id));
    if (layer.node->is(kTake)) continue;
    const auto [x, dim] = input_channels(*layer.node);
    const size_t first = first_readers.try_emplace({&x.type(), dim}, i).first->second;
    sets.join(static_cast<int>(i), static_cast<int>(first));
    if (first == i && layer.shows_inputs) observed[layer.method].push_back(i);
  }
  std::map<int, Balance> balances;
  const auto balance_of = [&](size_t i) -> Balance& {
    return balances[sets.find(static_cast<int>(i))];
  };
  for (size_t method = 0; method < samples.size(); ++method) {
    if (observed[method].empty() || samples[method].empty()) continue;
    std::vector<Channels> wanted;
    for (const size_t i : observed[method]) wanted.push_back(input_channels(*layers[i].node));
    Progress progress(options, "Balancing channels", std::ssize(samples[method]));
    const auto seen = measure_channels(module, method, wanted, samples[method], settings, progress);
    progress.finish();
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (const std::optional<SplitStatistics>& channels = seen[i])
        balance_of(observed[method][i]).add_input(channels->all.mean_square);
    }
  }
  for (const size_t i : chosen) {
    if (layers[i].weight_id == i) balance_of(i).add_weight(*layers[i].node);
  }
  for (const size_t i : chosen) {
    Layer& layer = layers[i];
    const ConstantPtr& factors = balance_of(i).factors();
    layer.rotation = layer.weight_id != i
                         ? layers[layer.weight_id].rotation
                         : Rotation{factors, rotated_weight(weight_of(*layer.node), *factors)};
  }
}

Value unrotated(Value rows, const ConstantPtr& factors) {
  static const ConstantPtr matrix = [] {
    std::vector<float> elements(size_t{kRotationBlock} * kRotationBlock);
    for (size_t i = 0; i < kRotationBlock; ++i) {
      elements[i * kRotationBlock + i] = 1;
      hadamard_transform(&elements[i * kRotationBlock]);
    }
    return reshaped(vector_constant<float>(DType::kF32, elements),
                    std::array<int64_t, 2>{kRotationBlock, kRotationBlock});
  }();
  Graph& graph = rows.graph();
  const Value blocks =
      reshape(rows, {rows.size(0), floor_div(rows.size(1), kRotationBlock), kRotationBlock});
  return reshape(linear(blocks, constant(graph, matrix), {}), rows.shape()) *
         constant(graph, factors);
}

void rotate(std::span<float> row, std::span<const float> factors) {
  const size_t taps = row.size() / factors.size();
  for (size_t tap = 0; tap < taps; ++tap) {
    for (size_t first = 0; first < factors.size(); first += kRotationBlock) {
      const size_t count = std::min<size_t>(kRotationBlock, factors.size() - first);
      float* elements = &row[first * taps + tap];
      std::array<float, kRotationBlock> block;
      for (size_t i = 0; i < count; ++i) block[i] = elements[i * taps] * factors[first + i];
      if (count == kRotationBlock) hadamard_transform(block.data());
      for (size_t i = 0; i < count; ++i) elements[i * taps] = block[i];
    }
  }
}

}  // namespace rushlight
