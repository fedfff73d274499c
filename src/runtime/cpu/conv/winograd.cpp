// Each tile of 4x4 outputs comes from 36 GEMMs, one for each point of the transforms.
// Filters are transformed a cached piece at a time: stored, they would be four times as large.
#include "runtime/cpu/conv/winograd.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "format/panels.h"
#include "runtime/cpu/conv/winograd_transforms.h"
#include "runtime/cpu/elementwise/post_ops.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/gemm/weight.h"
#include "runtime/cpu/simd/image.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {
namespace {

constexpr int kSquare = kPoints * kPoints;
// A piece of the filters: its input and output channels. CPUs with narrow vectors have small
// caches.
constexpr int64_t kDepth = 64;
constexpr int64_t kWidth = kLanes == 16 ? kStripWidth : kStripWidth / 2;
// The tiles that share one transform of the filters.
constexpr int64_t kMaxTiles = 60;
// Padding between two points' matrices, so a transform's 36 vectors use different cache sets.
constexpr int64_t kSkew = 16;
constexpr int64_t kFilterStride = kDepth * kWidth + kSkew;

// Every output of a tile has a rounding error that grows with the whole patch. So the direct method
// takes a patch whose sum of squares is more than this many times that of one output's window. The
// usual ratio is 4, and at this one the error is still about 1e-5 of the output.
constexpr float kMaxEnergyRatio = 4096;

using TileSet = std::bitset<kMaxTiles>;  // Of one block.
using Patch = const float* [kPoints][kPoints];

// Whether the transforms suit a patch, of which `lines` by `columns` outputs are wanted.
bool is_well_conditioned(const Patch& pixels, int64_t channels, int64_t lines, int64_t columns) {
  Vec squares[kPoints][kPoints];
  Vec total = zeros();
  for (int i = 0; i < kPoints; ++i) {
    Vec line[kPoints] = {zeros(), zeros(), zeros(), zeros(), zeros(), zeros()};
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kPoints; ++j) {
        const Vec x = load(pixels[i][j] + channel);
        line[j] = mul_add(x, x, line[j]);
      }
    }
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kPoints; ++j) squares[i][j] = line[j];
    total = total + (((line[0] + line[1]) + (line[2] + line[3])) + (line[4] + line[5]));
  }
  const float least = sum_of_lanes(total) / kMaxEnergyRatio;
  if (!std::isfinite(least)) return false;
  const auto reaches = [&](Vec energy) { return sum_of_lanes(energy) >= least; };

  // Each window holds one of the four pixels in the middle, so those usually settle it.
  if (reaches(
          at_most(at_most(squares[2][2], squares[2][3]), at_most(squares[3][2], squares[3][3]))))
    return true;
  for (int64_t y = 0; y < lines; ++y) {
    Vec sums[kPoints];
    for (int j = 0; j < kPoints; ++j)
      sums[j] = squares[y][j] + squares[y + 1][j] + squares[y + 2][j];
    for (int64_t x = 0; x < columns; ++x) {
      if (!reaches(sums[x] + sums[x + 1] + sums[x + 2])) return false;
    }
  }
  return true;
}

int64_t tile_count(const TensorView& out) {
  return out.sizes[0] * ceil_div(out.sizes[2], kOutputs) * ceil_div(out.sizes[3], kOutputs);
}

// In cycles, for vectors of one lane. The transforms' costs are measured: mostly cache traffic.
int64_t winograd_cost(const TensorView& weight, int64_t tiles) {
  const int64_t filters = weight.sizes[0] * weight.sizes[1];
  return filters * tiles * kSquare / 2 + 160 * filters * ceil_div(tiles, kMaxTiles) +
         200 * tiles * (weight.sizes[0] + weight.sizes[1]);
}

// An item is a strip of output channels, for a block of tiles.
class Convolution final : public Step {
 public:
  Convolution(const Op::Conv& op, Planner& planner)
      : x_(op.x),
        weight_(op),
        bias_(op.bias.as<float>()),
        out_(op.out),
        window_(op.window),
        epilogue_(op, planner.scratch),
        strips_(ceil_div(out_.sizes[1], kWidth)),
        blocks_(split_at_most(tile_count(out_), kMaxTiles)) {
    // Threads share out the tiles if each gets enough to repay its own transform of the filters.
    const int64_t tiles = blocks_.total;
    const int64_t even_blocks = round_up(blocks_.count, planner.threads());
    if (strips_ % planner.threads() != 0 || tiles / even_blocks >= kMaxTiles / 3) {
      blocks_.count = std::max(blocks_.count, std::min(even_blocks, tiles / kTileRows));
    }
    tasks = one_by_one(blocks_.count * strips_);

    const int64_t height = blocks_.largest();
    input_stride_ = height * kDepth + kSkew;
    sum_stride_ = height * kWidth + kSkew;
    ScratchLayout& layout = planner.scratch;
    zeros_ = layout.add<float>(x_.sizes[1]);
    inputs_ = layout.add<float>(ceil_div(x_.sizes[1], kDepth) * kSquare * input_stride_);
    filters_ = layout.add<float>(kSquare * kFilterStride);
    widened_ = layout.add<float>(weight_.is_narrow() ? kTaps * kTaps * kDepth * kPanelWidth : 0);
    sums_ = layout.add<float>(kSquare * sum_stride_);
    table_ = layout.add<const float*>(height);
    is_ill_conditioned_ = layout.add<bool>(height);
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const auto [first, end] = blocks_[item / strips_];
      const int64_t count = end - first;
      const int64_t channel = item % strips_ * kWidth;
      const int64_t width = std::min(kWidth, out_.sizes[1] - channel);
      if (scratch.needs(0, item / strips_)) transform_inputs(first, count, scratch);
      multiply_strip(count, channel, width, scratch);
      TileSet direct, transformed;
      for (int64_t i = 0; i < count; ++i)
        (is_ill_conditioned_.in(scratch)[i] ? direct : transformed).set(i);
      direct |= write_tiles(first, transformed, false, channel, width, scratch);
      if (direct.none()) continue;
      convolve_directly(first, direct, channel, width, scratch);
      write_tiles(first, direct, true, channel, width, scratch);
    }
  }

 private:
  // The top row of a tile's outputs.
  PixelRun corner_of(int64_t tile) const {
    const int64_t across = ceil_div(out_.sizes[3], kOutputs);
    const int64_t down = ceil_div(out_.sizes[2], kOutputs);
    const int64_t x = tile % across * kOutputs;
    return {tile / across / down, tile / across % down * kOutputs, x,
            std::min<int64_t>(kOutputs, out_.sizes[3] - x)};
  }

  int64_t lines_of(const PixelRun& corner) const {
    return std::min<int64_t>(kOutputs, out_.sizes[2] - corner.y);
  }

  void locate_patch(const PixelRun& corner, Scratch& scratch, Patch& pixels) const {
    for (int i = 0; i < kPoints; ++i) {
      locate_pixels(x_, corner.batch, window_.source(0, corner.y, i),
                    window_.source(1, corner.x, 0), 1, kPoints, zeros_.in(scratch), pixels[i]);
    }
  }

  RUSHLIGHT_INLINE static void store_points(const Vec (&row)[kPoints], float*& to,
                                            int64_t point_stride) {
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kPoints; ++j, to += point_stride) store(row[j], to);
  }

  // Fills inputs_, as [piece][point][tile][channel], and is_ill_conditioned_.
  void transform_inputs(int64_t first, int64_t count, Scratch& scratch) const {
    const int64_t channels = x_.sizes[1];
    const int64_t point_stride = input_stride_;
    std::fill_n(zeros_.in(scratch), channels, 0.0F);
    for (int64_t tile = 0; tile < count; ++tile) {
      const PixelRun corner = corner_of(first + tile);
      Patch pixels;
      locate_patch(corner, scratch, pixels);
      float* row = inputs_.in(scratch) + tile * kDepth;
      table_.in(scratch)[tile] = row;
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        float* to = row + channel / kDepth * kSquare * point_stride + channel % kDepth;
        transform_square<InputTransform>(
            [&](int i, int j) RUSHLIGHT_INLINE_LAMBDA { return load(pixels[i][j] + channel); },
            [&](int, const auto& points)
                RUSHLIGHT_INLINE_LAMBDA { store_points(points, to, point_stride); });
      }
      is_ill_conditioned_.in(scratch)[tile] =
          !is_well_conditioned(pixels, channels, lines_of(corner), corner.count);
    }
  }

  // One panel of a piece of the filters, as floats: [tap][input][16].
  void copy_taps(int64_t output, int64_t input, int64_t depth, float* to) const {
    for (int tap = 0; tap < kTaps * kTaps; ++tap, to += depth * kPanelWidth) {
      const int64_t row = tap * x_.sizes[1] + input;
      if (weight_.is_narrow()) {
        weight_.widen(output, row, depth, to);
      } else {
        std::copy_n(weight_.at<float>(output, row), depth * kPanelWidth, to);
      }
    }
  }

  // Fills filters_: [point][panel][input][16].
  void transform_filters(int64_t output, int64_t width, int64_t input, int64_t depth,
                         Scratch& scratch) const {
    const int64_t channels = x_.sizes[1];
    const int64_t tap_stride = (weight_.is_narrow() ? depth : channels) * kPanelWidth;
    float* filters = filters_.in(scratch);
    float* widened = widened_.in(scratch);

    for (int64_t panel = 0; panel < width; panel += kPanelWidth) {
      if (weight_.is_narrow()) copy_taps(output + panel, input, depth, widened);
      const float* from = weight_.is_narrow() ? widened : weight_.at<float>(output + panel, input);
      for (int64_t at = 0; at < depth * kPanelWidth; at += kLanes) {
        float* to = filters + panel * depth + at;
        transform_square<FilterTransform>(
            [&](int i, int j)
                RUSHLIGHT_INLINE_LAMBDA { return load(from + (i * kTaps + j) * tap_stride + at); },
            [&](int, const auto& points)
                RUSHLIGHT_INLINE_LAMBDA { store_points(points, to, kFilterStride); });
      }
    }
  }

  // Fills sums_: [point][tile][channel].
  void multiply_strip(int64_t tiles, int64_t output, int64_t width, Scratch& scratch) const {
    const int64_t channels = x_.sizes[1];
    for (int64_t input = 0; input < channels; input += kDepth) {
      const int64_t depth = std::min(kDepth, channels - input);
      transform_filters(output, width, input, depth, scratch);
      const int64_t next_input = (input + depth) % channels;
      const int64_t next_output = next_input > 0 ? output : (output + width) % out_.sizes[1];
      for (int point = 0; point < kSquare; ++point) {
        // Each GEMM prefetches a quarter of one tap of the next piece.
        const int64_t share = point / 4 * channels + point % 4 * kDepth / 4;
        float* sums = sums_.in(scratch) + point * sum_stride_;
        multiply({.rows = tiles,
                  .columns = width,
                  .lhs = table_.in(scratch),
                  .lhs_offset = (input / kDepth * kSquare + point) * input_stride_,
                  .length = depth,
                  .rhs = filters_.in(scratch) + point * kFilterStride,
                  .panel_stride = depth * kPanelWidth,
                  .next_rhs = weight_.prefetch_range(
                      weight_.at<void>(next_output, next_input + share), kDepth / 4),
                  .start = input == 0 ? nullptr : sums,
                  .start_stride = input == 0 ? 0 : kWidth,
                  .out = sums,
                  .out_stride = kWidth});
      }
    }
  }

  // For these tiles, replaces the first 16 points of sums_ by the outputs themselves.
  void convolve_directly(int64_t first, TileSet tiles, int64_t output, int64_t width,
                         Scratch& scratch) const {
    constexpr int kWindow = kTaps * kTaps;
    constexpr int kPixels = kOutputs * kOutputs;
    const int64_t channels = x_.sizes[1];
    for (int64_t input = 0; input < channels; input += kDepth) {
      const int64_t depth = std::min(kDepth, channels - input);
      const int64_t tap_size = depth * kPanelWidth;
      float* filters = filters_.in(scratch);
      for (int64_t panel = 0; panel < width; panel += kPanelWidth)
        copy_taps(output + panel, input, depth, filters + panel * kWindow * depth);
      for (int64_t tile = 0; tile < kMaxTiles; ++tile) {
        if (!tiles[tile]) continue;
        Patch pixels;
        locate_patch(corner_of(first + tile), scratch, pixels);
        const float* rows[kWindow * kPixels];
        for (int at = 0; at < kWindow * kPixels; ++at) {
          const int tap = at / kPixels;
          const int pixel = at % kPixels;
          rows[at] = pixels[pixel / kOutputs + tap / kTaps][pixel % kOutputs + tap % kTaps];
        }
        float* sums = sums_.in(scratch) + tile * kWidth;
        multiply({.rows = kPixels,
                  .columns = width,
                  .lhs = rows,
                  .lhs_offset = input,
                  .segments = kWindow,
                  .length = depth,
                  .rhs = filters,
                  .panel_stride = kWindow * tap_size,
                  .start = input == 0 ? nullptr : sums,
                  .start_stride = input == 0 ? 0 : sum_stride_,
                  .out = sums,
                  .out_stride = sum_stride_});
      }
    }
  }

  // Writes these tiles of the output. Returns those in which a transformed sum is not finite, as
  // from an overflow or an infinite weight: the direct method must write them again.
  TileSet write_tiles(int64_t first, TileSet tiles, bool are_direct, int64_t output, int64_t width,
                      Scratch& scratch) const {
    const int64_t point_stride = sum_stride_;
    TileSet spoiled;
    for (int64_t tile = 0; tile < kMaxTiles; ++tile) {
      if (!tiles[tile]) continue;
      Vec probe = zeros();
      const PixelRun corner = corner_of(first + tile);
      const int64_t lines = lines_of(corner);
      OutputBlock blocks[kOutputs];
      PostOps post_ops[kOutputs];
      for (int i = 0; i < lines; ++i) {
        blocks[i] = epilogue_.pixels(corner.batch, corner.y + i, corner.x, output);
        post_ops[i] = epilogue_.post_ops(blocks[i]);
      }
      for (int64_t channel = 0; channel < width; channel += kLanes) {
        const float* from = sums_.in(scratch) + tile * kWidth + channel;
        const Vec bias = load(bias_ + output + channel);
        const auto write = [&](int i, const Vec(&y)[kOutputs]) RUSHLIGHT_INLINE_LAMBDA {
          Vec sums[kOutputs][1] = {{y[0] + bias}, {y[1] + bias}, {y[2] + bias}, {y[3] + bias}};
          store_tile(sums, corner.count, AllLanes(), post_ops[i], blocks[i].data(),
                     blocks[i].stride(), 0, channel);
        };
        if (are_direct) {
          for (int i = 0; i < lines; ++i, from += kOutputs * point_stride)
            write(i, {load(from), load(from + point_stride), load(from + 2 * point_stride),
                      load(from + 3 * point_stride)});
          continue;
        }
        transform_square<OutputTransform>(
            [&](int i, int j)
                RUSHLIGHT_INLINE_LAMBDA { return load(from + (i * kPoints + j) * point_stride); },
            [&](int i, const auto& y) RUSHLIGHT_INLINE_LAMBDA {
              if (i >= lines) return;
              probe = probe + ((y[0] + y[1]) + (y[2] + y[3]));
              write(i, y);
            });
      }
      spoiled[tile] = !std::isfinite(sum_of_lanes(probe));
      for (int i = 0; i < lines && !spoiled[tile]; ++i)
        epilogue_.complete(blocks[i], corner.count, width, scratch);
    }
    return spoiled;
  }

  const TensorView& x_;
  Weight weight_;
  const float* bias_;
  const TensorView& out_;
  const Op::Window& window_;
  Epilogue epilogue_;
  int64_t strips_;
  Split blocks_;  // The tiles into blocks.

  int64_t input_stride_;  // From one point's matrix to the next.
  int64_t sum_stride_;
  ScratchLayout::Part<float> zeros_;
  ScratchLayout::Part<float> inputs_;
  ScratchLayout::Part<float> filters_;
  ScratchLayout::Part<float> widened_;  // One panel of a narrow weight's piece.
  ScratchLayout::Part<float> sums_;
  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<bool> is_ill_conditioned_;  // For each tile of inputs_.
};

bool beats_direct_method(const Op::Conv& op) {
  for (int axis = 0; axis < 2; ++axis) {
    const Op::Window& window = op.window;
    if (window.sizes[axis] != kTaps || window.strides[axis] != 1 || window.dilations[axis] != 1)
      return false;
    if (op.weight.sizes[axis] % std::max(kLanes, 8) != 0) return false;
  }
  const int64_t direct_cost = op.out.element_count() * op.weight.sizes[1] * kTaps * kTaps / 2;
  return op.groups == 1 && winograd_cost(op.weight, tile_count(op.out)) < direct_cost;
}

// Filters that were written, not trained, repeat a few values: ones that count a mask's cells, say.
// Models rely on their sums being exact, which the transforms would spoil.
bool looks_trained(const TensorView& weight) {
  constexpr int kMinDistinct = 12;
  const auto sample = [&](int64_t channel) { return load_weight(weight, 0, channel).real(); };
  int distinct = 0;
  for (int64_t channel = 0; channel < std::min(weight.sizes[1], kPanelWidth); ++channel) {
    int64_t first = 0;
    while (first < channel && sample(first) != sample(channel)) ++first;
    if (first == channel) ++distinct;
  }
  return distinct >= kMinDistinct;
}

}  // namespace
}  // namespace winograd

Step* plan_winograd(const Op::Conv& op, Planner& planner) {
  if (!winograd::beats_direct_method(op) || !winograd::looks_trained(op.weight)) return nullptr;
  return &planner.make<winograd::Convolution>(op, planner);
}

RUSHLIGHT_END_ISA
