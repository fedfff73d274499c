#include "compiler/interchange/network/weights.h"

#include <algorithm>

#include "compiler/ir/nibbles.h"
#include "compiler/ir/rows.h"
#include "compiler/quantize/weights.h"
#include "support/error.h"

namespace rushlight::network {
namespace {

// Leaves half of int32's range for the sum of the products.
constexpr float kLargestBias = 0x1p30F;
// For a group of zeros, or of weights that are as good as zero.
constexpr float kSmallestScale = 0x1p-40F;

ConstantPtr requantized(const Tensor& weight, const std::vector<float>& from,
                        const std::vector<float>& to) {
  const auto convert_row = [from, to, width = row_width(*weight.value), size = weight.group_size,
                            groups = weight.scales->shape()[1]](int64_t row, const void* source,
                                                                void* target) {
    for (int64_t i = 0; i < width; ++i) {
      const int64_t group = row * groups + i / size;
      static_cast<int8_t*>(target)[i] =
          quantized(static_cast<const int8_t*>(source)[i], from[group] / to[group], 0);
    }
  };
  const ConstantPtr values = map_rows(weight.value, DType::kI8, weight.value->shape(), convert_row);
  return holds_nibbles(*weight.value) ? as_nibbles(values) : values;
}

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

void fit_integer_weights(const std::optional<Affine>& qparams, Tensor& weight, Tensor& bias) {
  const std::vector<float> given = elements_of<float>(*in_float32(weight.scales));
  if (!std::ranges::all_of(given, [](float scale) { return scale >= 0; }))
    fail("a weight has a negative scale, which only Rushlight's own kernels can apply");
  std::vector<float> scales = given;
  for (float& scale : scales) scale = std::max(scale, kSmallestScale);
  if (qparams) {
    const std::vector<float> shifts = elements_of<float>(*bias.value);
    const bool is_per_tensor = std::ranges::count(given, given[0]) == std::ssize(given);
    for (size_t i = 0; i < shifts.size(); ++i)
      scales[i] = std::max(scales[i], std::abs(shifts[i]) / (qparams->scale * kLargestBias));
    if (is_per_tensor) std::ranges::fill(scales, std::ranges::max(scales));
    std::vector<int32_t> counts(shifts.size());
    for (size_t i = 0; i < shifts.size(); ++i)
      counts[i] = static_cast<int32_t>(std::lround(double{shifts[i]} / qparams->scale / scales[i]));
    bias.value = vector_constant<int32_t>(DType::kI32, counts);
    bias.type.dtype = DType::kI32;
  }
  if (scales != given) weight.value = requantized(weight, given, scales);
  weight.scales = reshaped(vector_constant<float>(DType::kF32, scales), weight.scales->shape());
}

}  // namespace rushlight::network
