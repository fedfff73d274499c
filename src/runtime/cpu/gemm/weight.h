// The weight of a float product. It is float32, or narrow: float16, bfloat16, or scaled integers.
#pragma once

#include <cstdint>

#include "format/panels.h"
#include "runtime/cpu/gemm/gemm.h"

RUSHLIGHT_BEGIN_ISA

/// A panel's rows are the input channels of each tap in turn, with each tap padded to whole lines.
class Weight {
 public:
  /// No line has more rows, so a panel may be cut at any multiple of this within a tap.
  static constexpr int64_t kDeepestLine = 8;

  /// Only a matrix has scales.
  explicit Weight(const TensorView& values, const TensorView* scales = nullptr,
                  int64_t group_size = INT64_MAX)
      : values_(values),
        scales_(scales),
        group_size_(group_size),
        line_depth_(lane_depth(values.layout, values.dtype)),
        bits_(values.layout == Layout::kNibblePanels ? 4 : 8 * size_of(values.dtype)),
        panel_stride_(values.strides[0] * size_of(values.dtype) / 4) {}

  const TensorView& values() const { return values_; }
  bool is_narrow() const { return bits_ < 32; }
  int64_t padded(int64_t rows) const { return round_up(rows, line_depth_); }

  // Where the weight lies, as if its memory held floats. `row` starts a line.
  const float* at(int64_t channel, int64_t row = 0) const {
    return values_.as<float>() + channel / kPanelWidth * panel_stride_ + row * bits_ / 2;
  }
  int64_t panel_stride() const { return panel_stride_; }
  Upcoming upcoming(const float* from, int64_t rows) const {
    return {from, panel_stride_, rows * bits_ / 32};
  }

  // The rest is for narrow weights. `channel` starts a panel, and `row` a line.

  /// Writes `count` rows of one panel as floats.
  void widen(int64_t channel, int64_t row, int64_t count, float* to) const;

  /// Up to this many rows of x are better off with `multiply_few_rows` than with `widen`.
  static constexpr int64_t kFewRows = 8;
  /// How many floats of buffer that needs for each row.
  int64_t few_rows_pitch(int64_t segments, int64_t length) const {
    // With one line more, the rows do not compete for the same cache sets.
    return segments * padded(length) + kPanelWidth;
  }
  /// `multiply` by whole panels from `channel` on, which are widened in registers. `start` is a
  /// bias, and there is a strip of columns at most.
  void multiply_few_rows(Gemm product, int64_t channel, float* buffer) const;

 private:
  template <class Format>
  friend class Panel;

  const TensorView& values_;
  const TensorView* scales_;
  int64_t group_size_;
  int64_t line_depth_;
  int64_t bits_;
  int64_t panel_stride_;
};

RUSHLIGHT_END_ISA
