// The packed copy of the input under a rectangle of an int8 convolution's outputs. It is padded, so
// each tap is the same distance from every output's first one.
#pragma once

#include <algorithm>
#include <numeric>

#include "runtime/cpu/gemm/packed_lhs.h"

RUSHLIGHT_BEGIN_ISA

/// The value that pads one image.
inline int8_t zero_point_of(const Op::Layer& op, int64_t batch) {
  return static_cast<int8_t>(op.x_zero.as<float>()[batch * op.x_zero.strides[0]]);
}

/// Kernels that read an image in place point the lines above and below it at one of zero points.
/// That has the image's own stride, which must not make it much longer than the pixels that it has.
inline bool has_plain_lines(const TensorView& image) {
  return image.element_count() > 0 && image.strides[3] >= image.sizes[1] &&
         image.strides[3] <= 16 * image.sizes[1];
}
inline int64_t line_bytes_of(const TensorView& image) {
  return (image.sizes[3] - 1) * image.strides[3] + image.sizes[1];
}
inline const int8_t* line_or(const int8_t* padding, const TensorView& image, int64_t batch,
                             int64_t y) {
  if (y < 0 || y >= image.sizes[2]) return padding;
  return image.as<int8_t>() + batch * image.strides[0] + y * image.strides[2];
}

/// Evenly spaced positions of the input, which may reach into the padding.
struct Positions {
  int64_t first;
  int64_t step;
  int64_t count;

  /// Those within an axis of this size, numbered from `first`.
  Range inside(int64_t size) const {
    const auto before = [&](int64_t limit) {
      const int64_t distance = std::max<int64_t>(0, limit - first);
      return std::min(count, step == 1 ? distance : ceil_div(distance, step));
    };
    return {before(0), before(size)};
  }
};

/// Output i's tap j has place `i * output_step + j * tap_step`. A position that several outputs
/// read has one place, unless the dilation is so wide that a piece for each tap is smaller.
class PatchAxis {
 public:
  PatchAxis() = default;
  PatchAxis(int64_t outputs, int64_t taps, int64_t stride, int64_t dilation)
      : taps_(taps),
        dilation_(dilation),
        source_step_(taps == 1      ? stride
                     : outputs == 1 ? dilation
                                    : std::gcd(stride, dilation)) {
    output_step = stride / source_step_;
    tap_step = dilation / source_step_;
    is_in_pieces_ = size(outputs) > outputs * taps;
    if (!is_in_pieces_) return;
    source_step_ = stride;
    output_step = 1;
    tap_step = outputs;
  }

  int64_t size(int64_t outputs) const {
    return (outputs - 1) * output_step + (taps_ - 1) * tap_step + 1;
  }

  /// Calls `function(place, positions)` in order of place, for outputs whose first reads `origin`.
  template <class Function>
  void for_each_piece(int64_t origin, int64_t outputs, const Function& function) const {
    for (int64_t piece = 0; piece < (is_in_pieces_ ? taps_ : 1); ++piece) {
      function(piece * tap_step, Positions{origin + piece * dilation_, source_step_,
                                           is_in_pieces_ ? outputs : size(outputs)});
    }
  }

  int64_t output_step = 1;
  int64_t tap_step = 1;

 private:
  int64_t taps_ = 1;
  int64_t dilation_ = 1;
  int64_t source_step_ = 1;
  bool is_in_pieces_ = false;
};

/// Output pixels of one image.
struct PixelBlock {
  int64_t batch;
  int64_t y;
  int64_t x;
  int64_t height;
  int64_t width;
};

class Patch {
 public:
  Patch() = default;
  /// For up to `height` by `width` outputs. A place holds `taps_in_place` taps of a line of the
  /// window, in `place_bytes`.
  Patch(const Op::Layer& op, int64_t height, int64_t width, int64_t place_bytes,
        int64_t taps_in_place = 1)
      : op_(&op),
        down_(height, op.window.sizes[0], op.window.strides[0], op.window.dilations[0]),
        across_(width, ceil_div(op.window.sizes[1], taps_in_place), op.window.strides[1],
                op.window.dilations[1] * taps_in_place),
        place_bytes_(place_bytes),
        line_bytes_(across_.size(width) * place_bytes) {}

  int64_t bytes(int64_t height) const { return down_.size(height) * line_bytes_; }
  int64_t tap_start(int64_t i, int64_t j) const {
    return i * down_.tap_step * line_bytes_ + j * across_.tap_step * place_bytes_;
  }

  /// Points `rows` at `count` outputs of line `y`, from column `x` on.
  void find_rows(const int8_t* patch, int64_t y, int64_t x, int64_t count,
                 const int8_t** rows) const {
    const int64_t step = across_.output_step * place_bytes_;
    fill_evenly(rows, count, patch + y * down_.output_step * line_bytes_ + x * step, step);
  }

  /// Calls `copy(line, columns, to)` for each piece of each line, in order of `to`. `line` is the
  /// input's pixel in column 0, or null in the padding.
  template <class Copy>
  void fill(const PixelBlock& block, int8_t* patch, const Copy& copy) const {
    const int64_t left = op_->window.source(1, block.x, 0);
    const auto fill_lines = [&](int64_t top, const Positions& lines) {
      for (int64_t i = 0, y = lines.first; i < lines.count; ++i, y += lines.step) {
        const int8_t* line = line_or(nullptr, op_->x, block.batch, y);
        across_.for_each_piece(left, block.width, [&](int64_t place, const Positions& columns) {
          copy(line, columns, patch + (top + i) * line_bytes_ + place * place_bytes_);
        });
      }
    };
    down_.for_each_piece(op_->window.source(0, block.y, 0), block.height, fill_lines);
  }

 private:
  const Op::Layer* op_ = nullptr;
  PatchAxis down_, across_;
  int64_t place_bytes_ = 0;
  int64_t line_bytes_ = 0;
};

RUSHLIGHT_END_ISA
