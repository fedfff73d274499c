// Weights packed so that one file suits every vector width.
//
// The first dimension (output channels) is cut into panels of 16, and a panel's 16 channels are
// adjacent lanes of one line. A lane holds one or more consecutive elements of the second dimension
// (input channels), which is innermost. For a linear weight [N, K] and a convolution weight
// [O, I, H, W]:
//
//   kPanels        any dtype       [N/16][K][16]        [O/16][H][W][I][16]
//   kDotPanels     int8            [N/16][K/4][16][4]   [O/16][H][W][I/4][16][4]
//                  bfloat16        [N/16][K/2][16][2]   [O/16][H][W][I/2][16][2]
//   kNibblePanels  int8, -8 to 7   [N/16][K/8][16][4]   Byte j of a lane has element j, plus 8, in
//                                                       its low half and element j + 4 in its high.
//
// kScaledNibblePanels holds an int8 matrix whose elements are nibbles times a multiplier, which 32
// in a row share. It is kNibblePanels in whole groups of 32, with a further line before each four
// groups, in which byte j of a lane is the multiplier of group j. That is 4.25 bits an element. A
// kernel may multiply each group's sum, or unpack the weight to int8 and sum whole rows.
//
// The last panel and the last line are padded with the value zero. `strides[0]` is the distance
// between panels and `strides[1]` that between lines; the other strides are ordinary.
#pragma once

#include <cstdint>
#include <span>

#include "base/arithmetic.h"
#include "base/scalar.h"
#include "rushlight/tensor.h"

namespace rushlight {

inline constexpr int64_t kPanelWidth = 16;
/// What is added to a 4-bit weight to store it.
inline constexpr int kNibbleBias = 8;
inline constexpr int64_t kScaledGroup = 32;
inline constexpr int kScaledGroupLines = 4;
inline constexpr int kScaledBlockGroups = 4;
/// Its product with any nibble fits an int8.
inline constexpr int kMaxMultiplier = 15;

constexpr bool has_nibbles(Layout layout) {
  return layout == Layout::kNibblePanels || layout == Layout::kScaledNibblePanels;
}

/// How much of a line one lane takes, counted in the weight's dtype.
constexpr int64_t lane_size(Layout layout, DType dtype) {
  return layout == Layout::kDotPanels || has_nibbles(layout) ? 4 / size_of(dtype) : 1;
}

/// How many input channels one lane holds.
constexpr int64_t lane_depth(Layout layout, DType dtype) {
  return lane_size(layout, dtype) * (has_nibbles(layout) ? 2 : 1);
}

/// In kScaledNibblePanels, the line that has the multiplier of input channel `k`.
constexpr int64_t multiplier_line(int64_t k) {
  return k / (kScaledBlockGroups * kScaledGroup) * (kScaledBlockGroups * kScaledGroupLines + 1);
}

/// The line of a panel that has input channel `k`.
constexpr int64_t line_of(Layout layout, DType dtype, int64_t k) {
  const int64_t depth = lane_depth(layout, dtype);
  if (layout != Layout::kScaledNibblePanels) return k / depth;
  return multiplier_line(k) + 1 + k % (kScaledBlockGroups * kScaledGroup) / depth;
}

/// How many input channels a panel has room for, if it is to hold `count`.
constexpr int64_t padded_depth(Layout layout, DType dtype, int64_t count) {
  return round_up(count,
                  layout == Layout::kScaledNibblePanels ? kScaledGroup : lane_depth(layout, dtype));
}

constexpr int64_t line_count(Layout layout, DType dtype, int64_t count) {
  return count == 0 ? 0 : line_of(layout, dtype, padded_depth(layout, dtype, count) - 1) + 1;
}

constexpr bool suits(Layout layout, DType dtype) {
  switch (layout) {
    case Layout::kStrided:
    case Layout::kPanels: return true;
    case Layout::kDotPanels: return dtype == DType::kI8 || dtype == DType::kBF16;
    case Layout::kNibblePanels:
    case Layout::kScaledNibblePanels: return dtype == DType::kI8;
  }
  return false;
}

/// Where output channel `channel` of a weight starts, in elements, in any layout.
inline int64_t channel_offset(const TensorView& weight, int64_t channel) {
  if (weight.layout == Layout::kStrided) return channel * weight.strides[0];
  return channel / kPanelWidth * weight.strides[0] +
         channel % kPanelWidth * lane_size(weight.layout, weight.dtype);
}

/// Input channel `k` of a weight in any layout. `start` is the offset of its other dimensions.
inline Scalar load_weight(const TensorView& weight, int64_t start, int64_t k) {
  const int64_t size = lane_size(weight.layout, weight.dtype);
  const int64_t depth = lane_depth(weight.layout, weight.dtype);
  const Scalar stored =
      load(weight, start + line_of(weight.layout, weight.dtype, k) * weight.strides[1] + k % size);
  if (!has_nibbles(weight.layout)) return stored;
  int64_t value = (stored.integer() >> (k % depth / size * 4) & 0xF) - kNibbleBias;
  if (weight.layout == Layout::kScaledNibblePanels) {
    value *= weight.as<int8_t>()[start + multiplier_line(k) * weight.strides[1] +
                                 k / kScaledGroup % kScaledBlockGroups];
  }
  return Scalar::of_integer(value);
}

/// A packed weight of `shape`, whose rank is at least 2, at `data`.
inline TensorView panel_view(void* data, DType dtype, std::span<const int64_t> shape,
                             Layout layout = Layout::kPanels) {
  TensorView view = TensorView::dense(data, dtype, shape);
  view.layout = layout;
  view.strides[1] = kPanelWidth * lane_size(layout, dtype);
  int64_t stride = view.strides[1] * line_count(layout, dtype, shape[1]);
  for (int dim = view.rank - 1; dim >= 2; --dim) {
    view.strides[dim] = stride;
    stride *= shape[dim];
  }
  view.strides[0] = stride;
  return view;
}

/// How many elements of its dtype a packed weight occupies, padding included.
inline int64_t packed_element_count(const TensorView& weight) {
  return ceil_div(weight.sizes[0], kPanelWidth) * weight.strides[0];
}

}  // namespace rushlight
