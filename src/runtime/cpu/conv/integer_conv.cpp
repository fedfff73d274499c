// An int8 convolution as a GEMM, whose rows are windows on patches of the image.
#include "runtime/cpu/conv/integer_depthwise.h"
#include "runtime/cpu/conv/integer_winograd.h"
#include "runtime/cpu/conv/patch.h"
#include "runtime/cpu/gemm/integer_gemm.h"
#include "runtime/cpu/simd/image.h"
#include "runtime/cpu/simd/interleave.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A packed pixel has each group's channels in whole lanes of the weight, whose zeros cancel the
// spare ones. Copies go in order of address, so each may overrun its end.
class PatchRows final : public IntegerLhsSource {
 public:
  explicit PatchRows(const Op::Layer& op) : op_(op), x_(op.x) {
    const Op::Window& window = op.window;
    group_stride = round_up<int64_t>(op.weight.sizes[1], 4);
    pixel_bytes_ = op.groups * group_stride;
    lines = window.sizes[0] * window.sizes[1] * group_stride / 4;
    row_bytes = pixel_bytes_ * std::min(window.strides[0], window.sizes[0]) *
                std::min(window.strides[1], window.sizes[1]);
  }

  // A patch is whole lines of one image, or where a block has under two lines, part of one.
  int64_t plan(int64_t rows) override {
    const int64_t height = op_.out.sizes[2], width = op_.out.sizes[3];
    is_by_line_ = height == 1 || rows < 2 * width;
    const int64_t spanned = ceil_div(rows - 1, width) + 1;
    const int64_t most_lines = is_by_line_ ? 1 : std::min(height, spanned);
    const int64_t patches = std::min(is_by_line_ ? spanned : ceil_div(rows - 1, height * width) + 1,
                                     op_.out.sizes[0] * (is_by_line_ ? height : 1));
    patch_ = Patch(op_, most_lines, std::min(rows, width), pixel_bytes_);
    const bool joins_taps = patch_.tap_start(0, 1) == group_stride;
    run_lines = group_stride / 4 * (joins_taps ? op_.window.sizes[1] : 1);
    return patches * patch_.bytes(most_lines) + 4 * kVectorBytes;
  }

  void find_lines(int64_t* line_starts) const override {
    for (int64_t i = 0; i < op_.window.sizes[0]; ++i) {
      for (int64_t j = 0; j < op_.window.sizes[1]; ++j, line_starts += group_stride / 4)
        fill_evenly(line_starts, group_stride / 4, patch_.tap_start(i, j), 4);
    }
  }

  // Those of a window of one pixel, with no padding.
  bool find_in_place(int64_t first, int64_t count, const int8_t** rows) const override {
    const Op::Window& window = op_.window;
    for (int axis = 0; axis < 2; ++axis) {
      if (window.sizes[axis] != 1 || window.pads_before[axis] != 0 || window.pads_after[axis] != 0)
        return false;
    }
    if (x_.sizes[1] != pixel_bytes_ || x_.strides[1] != 1) return false;
    const int64_t step = window.strides[1] * x_.strides[3];
    for_each_run(op_.out, first, count, [&](const PixelRun& run, int64_t done) {
      const int8_t* line = line_or(nullptr, x_, run.batch, window.source(0, run.y, 0));
      fill_evenly(rows + done, run.count, line + run.x * step, step);
    });
    return true;
  }

  // The window's first line over the top of the block's first image, and its last line under the
  // bottom of the last one. After a ReLU, VNNI's bias makes a zero of the padding.
  ZeroLines find_zeros(int64_t first, int64_t count, uint8_t bias) const override {
    const Op::Window& window = op_.window;
    if (window.sizes[0] == 1) return {};
    const int64_t width = op_.out.sizes[3], pixels = op_.out.sizes[2] * width;
    // The first row whose tap is at line `y` of an image or below, unless padding is not zeros.
    const auto reaching = [&](int64_t batch, int64_t tap, int64_t y, int64_t otherwise) {
      if (static_cast<uint8_t>(zero_point_of(op_, batch)) != bias) return otherwise;
      const Positions taps = {window.source(0, 0, tap), window.strides[0], op_.out.sizes[2]};
      return batch * pixels + taps.inside(y).end * width - first;
    };
    return {lines / window.sizes[0], reaching(first / pixels, 0, 0, 0),
            reaching((first + count - 1) / pixels, window.sizes[0] - 1, x_.sizes[2], count)};
  }

  int64_t pack(int64_t first, int64_t count, uint8_t bias, int8_t* to,
               const int8_t** rows) const override {
    const int64_t height = op_.out.sizes[2], width = op_.out.sizes[3];
    PixelBlock block = {};
    int64_t start = 0, end = 0;  // Of the latest patch.
    for_each_run(op_.out, first, count, [&](const PixelRun& run, int64_t done) {
      if (is_by_line_ || done == 0 || run.y == 0) {
        block = is_by_line_
                    ? PixelBlock{run.batch, run.y, run.x, 1, run.count}
                    : PixelBlock{run.batch, run.y, 0,
                                 std::min(height - run.y, ceil_div(run.x + count - done, width)),
                                 width};
        start = std::exchange(end, end + patch_.bytes(block.height));
        fill(block, bias, to + start);
      }
      patch_.find_rows(to + start, run.y - block.y, run.x - block.x, run.count, rows + done);
    });
    return end;
  }

 private:
  void fill(const PixelBlock& block, uint8_t bias, int8_t* patch) const {
    const Ints padding = splat_bytes(zero_point_of(op_, block.batch) ^ bias);
    const auto pad = [&](int8_t* from, const int8_t* end) RUSHLIGHT_INLINE_LAMBDA {
      for (; from < end; from += kVectorBytes) store_ints(padding, from);
    };
    patch_.fill(block, patch, [&](const int8_t* line, const Positions& columns, int8_t* to) {
      const Range inside = columns.inside(line != nullptr ? x_.sizes[3] : 0);
      pad(to, to + inside.begin * pixel_bytes_);
      if (inside.size() > 0 && pixel_bytes_ > 0) {
        copy_pixels(line + (columns.first + inside.begin * columns.step) * x_.strides[3],
                    columns.step * x_.strides[3], inside.size(), bias,
                    to + inside.begin * pixel_bytes_);
      }
      pad(to + inside.end * pixel_bytes_, to + columns.count * pixel_bytes_);
    });
  }

  RUSHLIGHT_INLINE void copy_pixels(const int8_t* from, int64_t step, int64_t count, uint8_t bias,
                                    int8_t* to) const {
    const int64_t channels = x_.sizes[1];
    const int64_t pixel_bytes = pixel_bytes_;
    if (channels <= 4 && op_.groups == 1 && (step != 4 || channels != 4 || x_.strides[1] != 1))
      return interleave_channels(from, step, count, bias, to);
    if (step == pixel_bytes && channels == pixel_bytes)
      return copy_biased(from, count * pixel_bytes, bias, to);
    const int64_t parts = channels == pixel_bytes ? 1 : op_.groups;
    const int64_t length = parts == 1 ? channels : op_.weight.sizes[1];
    const int64_t room = parts == 1 ? pixel_bytes : group_stride;
    for (int64_t i = 0; i < count; ++i, from += step) {
      for (int64_t part = 0; part < parts; ++part, to += room)
        copy_biased(from + part * length, length, bias, to);
    }
  }

  // For a stem, whose image has any strides.
  void interleave_channels(const int8_t* from, int64_t step, int64_t count, uint8_t bias,
                           int8_t* to) const {
    const int64_t channels = x_.sizes[1], deep = x_.strides[1];
    if (step != 1) {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < count; ++i)
          to[4 * i + c] = static_cast<int8_t>(from[c * deep + i * step] ^ bias);
      }
      return;
    }
    for (int64_t i = 0; i < count; i += kVectorBytes) {
      const auto plane = [&](int64_t c) RUSHLIGHT_INLINE_LAMBDA {
        if (c >= channels) return Ints{};
        return for_zipping(load_bytes(from + c * deep + i, count - i) ^ splat_bytes(bias));
      };
      zip_pairs(zip_bytes(plane(0), plane(1)), zip_bytes(plane(2), plane(3))).store(to + 4 * i);
    }
  }

  const Op::Layer& op_;
  const TensorView& x_;
  int64_t pixel_bytes_;
  bool is_by_line_ = false;
  Patch patch_;
};

}  // namespace

Step& integer_conv2d(const Op::IntegerConv& op, Planner& planner) {
  if (Step* grouped = plan_narrow_integer_groups(op, planner)) return *grouped;
  if (Step* winograd = plan_integer_winograd(op, planner)) return *winograd;
  return integer_stem_conv2d(op, planner);
}

Step& integer_stem_conv2d(const Op::IntegerConv& op, Planner& planner) {
  return plan_integer_gemm(op, planner.make<PatchRows>(op), planner);
}

RUSHLIGHT_END_ISA
