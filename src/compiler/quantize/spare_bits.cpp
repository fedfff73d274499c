#include "compiler/quantize/spare_bits.h"

#include <algorithm>

#include "compiler/ir/rows.h"
#include "compiler/quantize/choice.h"

namespace rushlight {

void spend_spare_bits(Layers& layers, const WeightNoise& noise, const QuantizerConfig& settings) {
  // This adds 0.11 bits to the mean weight. Past it, a language model gains little for each bit.
  constexpr double kShare = 0.03;
  if (!settings.floor || settings.is_automatic) return;
  const auto size_of_weight = [&](size_t id) {
    const ConstantPtr weight = weight_of(*layers[id].node);
    return static_cast<double>(weight->shape()[0] * row_width(*weight));
  };
  double spare = 0;
  std::vector<bool> is_fixed(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (layer.weight_id == i && is_4_bit(layer.scheme)) spare += kShare * size_of_weight(i);
    if (!is_4_bit(layer.scheme) || override_for(settings, *layer.node))
      is_fixed[layer.weight_id] = true;
  }
  std::vector<std::pair<double, size_t>> ranked;
  for (const auto& [id, ratio] : noise) {
    if (!is_fixed[id] && ratio > 0) ranked.emplace_back(-ratio / size_of_weight(id), id);
  }
  std::ranges::sort(ranked);
  std::vector<bool> is_chosen(layers.size());
  for (const auto& [gain, id] : ranked) {
    spare -= size_of_weight(id);
    is_chosen[id] = spare >= 0;
  }
  for (Layer& layer : layers) {
    if (!is_chosen[layer.weight_id]) continue;
    layer.scheme = in_8_bits(layer.scheme);
    layer.note = kSpareBitsNote;
  }
}

}  // namespace rushlight
