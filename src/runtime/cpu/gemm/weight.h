// The weight of a layer with a float32 LHS. It is float32, or narrow: float16, bfloat16, or scaled
// integers.
#pragma once

#include <cstdint>

#include "format/panels.h"
#include "runtime/cpu/gemm/gemm.h"

RUSHLIGHT_BEGIN_ISA

/// A panel's rows are the input channels of each tap in turn, with each tap padded to whole lines.
class Weight {
 public:
  /// No line has more rows, so a panel may be cut at any multiple of this within a tap.
  static constexpr int64_t kMaxLineDepth = 8;

  explicit Weight(const Op::Layer& op)
      : values_(op.weight),
        scales_(op.is_quantized ? &op.scales : nullptr),
        group_size_(op.group_size),
        line_depth_(lane_depth(values_.layout, values_.dtype)),
        bits_(values_.layout == Layout::kNibblePanels ? 4 : 8 * size_of(values_.dtype)),
        panel_bytes_(values_.strides[0] * size_of(values_.dtype)) {}

  bool is_narrow() const { return bits_ < 32; }
  int64_t padded(int64_t rows) const { return round_up(rows, line_depth_); }

  /// The panel that holds `channel`, from `row` on, which starts a line.
  template <class Lane>
  const Lane* at(int64_t channel, int64_t row = 0) const {
    const void* start =
        values_.as<std::byte>() + channel / kPanelWidth * panel_bytes_ + bytes_of(row);
    return static_cast<const Lane*>(start);
  }
  int64_t panel_bytes() const { return panel_bytes_; }
  int64_t bytes_of(int64_t rows) const { return rows * bits_ * (kPanelWidth / 8); }
  PrefetchRange prefetch_range(int64_t channel, int64_t row, int64_t rows) const {
    return {reinterpret_cast<uintptr_t>(at<void>(channel, row)), panel_bytes_, bytes_of(rows)};
  }

  // Below, `channel` starts a panel, and `row` a line.

  /// `count` rows of one panel as floats, which may be put in `buffer`.
  const float* floats(int64_t channel, int64_t row, int64_t count, float* buffer) const {
    if (!is_narrow()) return at<float>(channel, row);
    widen(channel, row, count, buffer);
    return buffer;
  }

  // The rest is for narrow weights.

  /// Writes `count` rows of one panel as floats.
  void widen(int64_t channel, int64_t row, int64_t count, float* to) const;

  /// Up to this many rows of x are faster with `multiply_few_rows` than with `widen`.
  static constexpr int64_t kFewRows = 8;
  /// How many floats of buffer that needs for each row of this padded depth. With one cache line
  /// more than the depth, the rows do not compete for the same cache sets.
  static int64_t few_rows_stride(int64_t depth) { return depth + kPanelWidth; }
  /// `multiply` by whole panels from `channel` on, which are widened in registers. `start` is a
  /// bias, and there is a strip of columns at most.
  void multiply_few_rows(Gemm gemm, int64_t channel, float* buffer) const;

 private:
  template <class Format>
  friend class Panel;

  const TensorView& values_;
  const TensorView* scales_;
  int64_t group_size_;
  int64_t line_depth_;
  int64_t bits_;
  int64_t panel_bytes_;
};

RUSHLIGHT_END_ISA
