// The outer loops of depthwise convolutions and pools, which treat each channel separately.
#pragma once

#include <algorithm>

#include "runtime/cpu/simd/image.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// Pointers to the input of `lines` rows of outputs: `pixels[i * row_stride + j]` points at the
/// channels of column j in row i. Padding points at a pixel of its own, so there are no edge cases.
template <class T>
struct IndirectionBuffer {
  const T* const* pixels;
  int64_t row_stride;
  int64_t lines;
  /// From one output of a run or one of its lines to the next, in the output's pixels.
  int64_t spacing;
};

template <class T>
class SlidingWindow {
 public:
  /// An indirection buffer covers whole tiles of `lines` by `tile` outputs, even at the image's
  /// edge. With vertical dilation, `lines` must be 1, unless the window has unit strides and
  /// `spacing` is its dilation both ways. Then a buffer has outputs and inputs that far apart,
  /// among which the window is dense.
  SlidingWindow(const auto& op, int64_t lines, int64_t tile, T padding, ScratchLayout& layout,
                int64_t spacing = 1)
      : x_(op.x),
        out_(op.out),
        window_(op.window),
        lines_(lines),
        input_lines_(window_.sizes[0] + (lines - 1) * window_.strides[0]),
        tile_(tile),
        spacing_(spacing),
        longest_run_(std::min(kMaxTiles, ceil_div(out_.sizes[3], tile * spacing)) * tile),
        padding_(padding),
        table_(layout.add<const T*>(input_lines_ * input_columns(longest_run_))),
        padding_pixel_(layout.add<T>(x_.sizes[1])) {}

  int64_t longest_run() const { return longest_run_; }

  /// The step that calls `function(run, indirection, scratch)` for runs that cover the output.
  template <class Function>
  Step& plan(Planner& planner, const Function& function) const {
    const int64_t bands = ceil_div(out_.sizes[2], lines_ * spacing_) * spacing_;
    const int64_t width = out_.sizes[3];
    const int64_t runs = ceil_div(width, longest_run_ * spacing_) * spacing_;
    const auto sliding = [=, this](Range items, Scratch& scratch) {
      const T** table = table_.in(scratch);
      T* padding = padding_pixel_.in(scratch);
      std::fill_n(padding, x_.sizes[1], padding_);
      for (int64_t index = items.begin; index < items.end; ++index) {
        const int64_t x = start_of(index % runs, longest_run_);
        const PixelRun run = {index / runs / bands, start_of(index / runs % bands, lines_), x,
                              std::min(longest_run_, ceil_div(width - x, spacing_))};
        if (x >= width || run.y >= out_.sizes[2]) continue;
        const int64_t row_stride = input_columns(round_up(run.count, tile_));
        for (int64_t i = 0; i < input_lines_; ++i) {
          locate_pixels(x_, run.batch, window_.source(0, run.y, i), window_.source(1, x, 0),
                        spacing_, row_stride, padding, table + i * row_stride);
        }
        const int64_t lines = std::min(lines_, ceil_div(out_.sizes[2] - run.y, spacing_));
        function(run, IndirectionBuffer<T>{table, row_stride, lines, spacing_}, scratch);
      }
    };
    return planner.step(planner.ranges_of(out_.sizes[0] * bands * runs), sliding);
  }

 private:
  // Bounds the table, and gives threads something to share in a long 1-D signal.
  static constexpr int64_t kMaxTiles = 32;

  // Where a run or a band starts. Each `spacing_` of them in turn are interleaved.
  int64_t start_of(int64_t index, int64_t size) const {
    return index / spacing_ * size * spacing_ + index % spacing_;
  }
  int64_t input_columns(int64_t outputs) const {
    return spacing_ > 1 ? outputs + window_.sizes[1] - 1 : columns_under(window_, outputs);
  }

  const TensorView& x_;
  const TensorView& out_;
  const Op::Window& window_;
  int64_t lines_;
  int64_t input_lines_;
  int64_t tile_;
  int64_t spacing_;
  int64_t longest_run_;
  T padding_;
  ScratchLayout::Part<const T*> table_;
  ScratchLayout::Part<T> padding_pixel_;
};

RUSHLIGHT_END_ISA
