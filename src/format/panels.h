// Layout::kPanels: weights packed so that one file suits every vector width.
//
// The first dimension (output channels) is cut into panels of 16, the last one padded with zeros,
// and a panel's 16 channels are adjacent in memory. `strides[0]` is the distance between panels;
// the other strides are ordinary. Within a panel the second dimension (input channels) is
// innermost: a linear weight [N, K] is stored as [N/16][K][16], and a convolution weight
// [O, I, H, W] as [O/16][H][W][I][16].
#pragma once

#include <cstdint>
#include <span>

#include "base/arithmetic.h"
#include "rushlight/tensor.h"

namespace rushlight {

inline constexpr int64_t kPanelWidth = 16;

/// Where output channel `channel` of a weight starts, in elements, in either layout.
inline int64_t channel_offset(const TensorView& weight, int64_t channel) {
  if (weight.layout == Layout::kStrided) return channel * weight.strides[0];
  return channel / kPanelWidth * weight.strides[0] + channel % kPanelWidth;
}

/// A packed weight of `shape`, whose rank is at least 2, at `data`.
inline TensorView panel_view(void* data, DType dtype, std::span<const int64_t> shape) {
  TensorView view = TensorView::dense(data, dtype, shape);
  view.layout = Layout::kPanels;
  view.strides[1] = kPanelWidth;
  int64_t stride = kPanelWidth * shape[1];
  for (int dim = view.rank - 1; dim >= 2; --dim) {
    view.strides[dim] = stride;
    stride *= shape[dim];
  }
  view.strides[0] = stride;
  return view;
}

/// How many elements a packed weight occupies, padding included.
inline int64_t packed_element_count(const TensorView& weight) {
  return ceil_div(weight.sizes[0], kPanelWidth) * weight.strides[0];
}

}  // namespace rushlight
