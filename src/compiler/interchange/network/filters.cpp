#include "compiler/interchange/network/filters.h"

#include "compiler/ir/rows.h"

namespace rushlight::network {
namespace {

template <class T>
RowFunction channels_to_the_end(int64_t channels, int64_t taps) {
  return [=](int64_t, const void* from, void* to) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel)
        static_cast<T*>(to)[tap * channels + channel] =
            static_cast<const T*>(from)[channel * taps + tap];
    }
  };
}

}  // namespace

bool is_depthwise(const Op& layer, const Constant& weight) {
  return layer.kind == Kind::kConv && layer.groups > 1 && weight.shape()[1] == 1;
}

ConstantPtr stored_filter(const Op& layer, const ConstantPtr& weight) {
  if (layer.kind == Kind::kLinear) return weight;
  if (is_depthwise(layer, *weight)) return permuted_constant(weight, {1, 2, 3, 0});
  const std::vector<int64_t>& shape = weight->shape();
  const int64_t element = size_of(weight->dtype());
  const auto reorder = element == 1   ? channels_to_the_end<uint8_t>
                       : element == 2 ? channels_to_the_end<uint16_t>
                                      : channels_to_the_end<uint32_t>;
  return map_rows(weight, weight->dtype(), permuted(shape, channels_last()),
                  reorder(shape[1], shape[2] * shape[3]));
}

}  // namespace rushlight::network
