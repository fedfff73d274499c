#include "runtime/cpu/conv/depthwise_words.h"

#include "runtime/cpu/simd/interleave.h"

RUSHLIGHT_BEGIN_ISA

DepthwiseWords::DepthwiseWords(const TensorView& weight, WordAxis axis, ScratchLayout& layout)
    : weight_(&weight), axis_(static_cast<int>(axis)), sizes_{weight.sizes[2], weight.sizes[3]} {
  sizes_[axis_ - 2] = ceil_div<int64_t>(sizes_[axis_ - 2], 4);
  words_ = layout.add<int8_t>(4 * round_up(weight.sizes[0], kPanelWidth) * sizes_[0] * sizes_[1]);
  is_packed_ = layout.add<bool>(ceil_div(weight.sizes[0], kIntegerStrip));
}

const int8_t* DepthwiseWords::strip(int64_t channel, Scratch& scratch) const {
  const TensorView& weight = *weight_;
  bool* const is_packed = is_packed_.in(scratch);
  if (scratch.needs(2, 0)) std::fill_n(is_packed, ceil_div(weight.sizes[0], kIntegerStrip), false);
  const int64_t panel_bytes = 4 * kPanelWidth * sizes_[0] * sizes_[1];
  int8_t* const words = words_.in(scratch) + channel / kPanelWidth * panel_bytes;
  if (std::exchange(is_packed[channel / kIntegerStrip], true)) return words;

  // The strip's panels are zipped together, as one vector of channels for each tap.
  constexpr int kPanels = kIntegerStrip / kPanelWidth;
  const int64_t panels = ceil_div(std::min(kIntegerStrip, weight.sizes[0] - channel), kPanelWidth);
  const int8_t* const first = weight.as<int8_t>() + channel_offset(weight, channel);
  const int64_t panel_stride = weight.strides[0], step = weight.strides[axis_];
  int8_t* to = words;
  for (int64_t i = 0; i < sizes_[0]; ++i) {
    for (int64_t j = 0; j < sizes_[1]; ++j, to += 4 * kPanelWidth) {
      const int64_t along = 4 * (axis_ == 2 ? i : j), left = weight.sizes[axis_] - along;
      const int8_t* taps =
          first + along * step + (axis_ == 2 ? j * weight.strides[3] : i * weight.strides[2]);
      const auto read = [&](int64_t tap) RUSHLIGHT_INLINE_LAMBDA {
        if (tap >= left) return Ints{};
        return for_zipping(load_pieces<kPanels>([&](int64_t panel) RUSHLIGHT_INLINE_LAMBDA {
          return taps + tap * step + std::min(panel, panels - 1) * panel_stride;
        }));
      };
      const Quads quads = zip_pairs(zip_bytes(read(0), read(1)), zip_bytes(read(2), read(3)));
      RUSHLIGHT_UNROLL
      for (int v = 0; v < 4; ++v) {
        if (v / kVectorsPerPanel < panels)
          store_ints(quads.parts[v], to + vector_offset(v, panel_bytes, 4));
      }
    }
  }
  return words;
}

RUSHLIGHT_END_ISA
