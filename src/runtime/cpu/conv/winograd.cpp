// Each tile of outputs comes from one GEMM for each point of the transforms. A 3x3 window is
// transformed along both axes, with 36 points for 4x4 outputs. Any other is transformed along its
// lines only, with 6 points for 4 outputs, and each three taps of a line add to the GEMMs' depth.
//
// Filters are transformed in each call: stored, they would be up to four times as large.
#include "runtime/cpu/conv/winograd.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "format/panels.h"
#include "runtime/cpu/conv/line_prefetcher.h"
#include "runtime/cpu/conv/winograd_conditioning.h"
#include "runtime/cpu/elementwise/post_ops.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/gemm/weight.h"
#include "runtime/cpu/simd/image.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {
namespace {

// The output channels of a strip. CPUs with narrow vectors have small caches.
constexpr int64_t kWidth = kLanes == 16 ? kStripWidth : kStripWidth / 2;
// Transformed filters of up to this many floats stay in the second-level cache for a whole call.
// Beside them, a block's inputs and sums may take a third as much.
constexpr int64_t kCachedFilters = kLanes == 16 ? 150 * 1024 : 75 * 1024;
// Padding between two points' matrices, so that a transform's vectors use different cache sets.
constexpr int64_t kSkew = 16;
constexpr int64_t kMaxTriples = 32;

// The end of a pixel's channels is free only with masks. Elsewhere there are whole vectors.
using Lanes = std::conditional_t<kHasLaneMasks, FirstLanes, AllLanes>;

// How a convolution is cut into tiles. A tile's outputs are a dilation apart, so that many tiles
// interleave to cover a span of a band of lines.
template <bool kIs2d>
struct Tiling {
  static constexpr int kLines = kIs2d ? kOutputs : 1;
  static constexpr int kPatchLines = kIs2d ? kPoints : 1;
  static constexpr int kAllPoints = kPatchLines * kPoints;
  // The depth of a piece of the filters, and the tiles that share one transform of it.
  static constexpr int64_t kMaxDepth = kIs2d ? 64 : 384;
  static constexpr int64_t kMaxTiles = kIs2d ? 60 : 120;

  explicit Tiling(const Op::Conv& op)
      : dilation(op.window.dilations[1]),
        triples_in_line(ceil_div<int64_t>(op.window.sizes[1], kTaps)),
        triples(kIs2d ? 1 : op.window.sizes[0] * triples_in_line),
        bands(ceil_div<int64_t>(op.out.sizes[2], kLines)),
        spans_in_band(ceil_div(op.out.sizes[3], kOutputs * dilation)),
        spans(op.out.sizes[0] * bands * spans_in_band) {}

  // In cycles, for vectors of one lane. The transforms' costs are measured: mostly cache traffic.
  double cost(const TensorView& weight) const {
    const auto outputs = static_cast<double>(round_up<int64_t>(weight.sizes[0], kLanes));
    const auto depth = static_cast<double>(triples * weight.sizes[1]);
    const auto inputs = static_cast<double>(triples * round_up<int64_t>(weight.sizes[1], kLanes));
    const auto tiles = static_cast<double>(spans * dilation);
    return kAllPoints * (outputs * depth * (tiles / 2 + 4.5 * std::ceil(tiles / kMaxTiles)) +
                         5.5 * tiles * (outputs + inputs));
  }

  int64_t dilation;
  int64_t triples_in_line;
  int64_t triples;
  int64_t bands;
  int64_t spans_in_band;
  int64_t spans;
};

// An item is a strip of output channels, for a block of spans.
template <bool kIs2d>
class Convolution final : public Step, Tiling<kIs2d> {
  using Base = Tiling<kIs2d>;
  using Base::dilation, Base::triples, Base::triples_in_line;
  using Base::kAllPoints, Base::kLines, Base::kMaxDepth, Base::kMaxTiles, Base::kPatchLines;

 public:
  Convolution(const Op::Conv& op, Planner& planner)
      : Base(op),
        op_(op),
        weight_(op),
        epilogue_(op, planner.scratch),
        channels_(op.x.sizes[1]),
        strips_(ceil_div(op.out.sizes[1], kWidth)),
        width_(std::min(kWidth, round_up(op.out.sizes[1], kPanelWidth))),
        depth_(std::min(kMaxDepth, round_up<int64_t>(channels_, kLanes))),
        parts_(ceil_div(channels_, depth_)),
        triple_runs_(split_at_most(triples, kMaxDepth / depth_)),
        filter_stride_(triple_runs_.largest() * depth_ * width_ + kSkew) {
    plan_blocks(planner.threads());
    tasks = one_by_one(blocks_.count * strips_);

    const int64_t height = blocks_.largest() * dilation;
    input_stride_ = height * depth_ + kSkew;
    sum_stride_ = height * width_ + kSkew;
    ScratchLayout& layout = planner.scratch;
    zeros_ = layout.add<float>(channels_);
    inputs_ = layout.add<float>(parts_ * triples * kAllPoints * input_stride_);
    filters_ =
        layout.add<float>((keeps_filters_ ? strips_ * pieces() : 1) * kAllPoints * filter_stride_);
    widened_ = layout.add<float>(weight_.is_narrow() ? kTaps * kTaps * depth_ * kPanelWidth : 0);
    sums_ = layout.add<float>(kAllPoints * sum_stride_);
    table_ = layout.add<const float*>(triples * height);
    well_conditioned_ = layout.add<TileSet>(1);
  }

  void run(Range items, Scratch& scratch) const override {
    if (keeps_filters_ && scratch.needs(1, 0)) {
      for (int64_t i = 0; i < strips_ * pieces(); ++i)
        transform_filters(i / pieces(), i % pieces(), scratch);
    }
    for (int64_t item = items.begin; item < items.end; ++item) {
      const Range block = blocks_[item / strips_];
      const int64_t strip = item % strips_;
      if (scratch.needs(0, item / strips_)) transform_inputs(block, scratch);
      LinePrefetcher lines;
      if (keeps_filters_ && strip == 0) list_lines(item / strips_, lines);
      multiply_strip(block.size() * dilation, strip, lines, scratch);
      const TileSet written =
          write_tiles(block, *well_conditioned_.in(scratch), false, strip, scratch);
      if (std::cmp_less(written.count(), block.size() * dilation)) {
        convolve_directly(block, ~written, strip, scratch);
        write_tiles(block, ~written, true, strip, scratch);
      }
      for_each_run(block, [&](const PixelRun& run, int64_t) {
        for (int64_t i = 0; i < lines_of(run); ++i) {
          epilogue_.complete(epilogue_.pixels(run.batch, run.y + i, run.x, strip * kWidth),
                             run.count, width_of(strip), scratch);
        }
      });
    }
  }

 private:
  using TileSet = std::bitset<kMaxTiles>;  // Of one block.

  // A piece of the depth: some channels of some triples.
  struct Piece {
    int64_t part;
    Range channels;
    Range triples;

    int64_t depth() const { return channels.size() * triples.size(); }
  };

  int64_t pieces() const { return parts_ * triple_runs_.count; }
  Piece piece(int64_t index) const {
    const int64_t part = index / triple_runs_.count;
    return {part,
            {part * depth_, std::min((part + 1) * depth_, channels_)},
            triple_runs_[index % triple_runs_.count]};
  }
  int64_t width_of(int64_t strip) const {
    return std::min(kWidth, op_.out.sizes[1] - strip * kWidth);
  }
  int64_t lines_of(const PixelRun& run) const {
    return std::min<int64_t>(kLines, op_.out.sizes[2] - run.y);
  }

  void plan_blocks(int64_t threads) {
    const int64_t tiles = this->spans * dilation;
    keeps_filters_ = strips_ * pieces() * kAllPoints * filter_stride_ <= kCachedFilters &&
                     tiles >= kMaxTiles * threads;
    // Kept filters need no long block to repay them, and a short one stays in the cache.
    const int64_t tile_size = kAllPoints * (triples * parts_ * depth_ + width_);
    const int64_t fitting =
        std::clamp<int64_t>(kCachedFilters / 3 / tile_size, 3 * kTileRows, kMaxTiles);
    const int64_t most = keeps_filters_ ? fitting - fitting % kTileRows : kMaxTiles;
    blocks_ = split_at_most(this->spans, std::max<int64_t>(1, most / dilation));
    // Threads share out the tiles if each gets enough to repay its own transform of the filters.
    const int64_t even_blocks = round_up(blocks_.count, threads);
    if (strips_ % threads != 0 || tiles / even_blocks >= kMaxTiles / 3)
      blocks_.count =
          std::max(blocks_.count, std::min({even_blocks, tiles / kTileRows, this->spans}));
  }

  // Calls `function(run, first tile)` for the top line of each band's part of a block.
  void for_each_run(Range block, const auto& function) const {
    const int64_t span = kOutputs * dilation;
    int64_t band = block.begin / this->spans_in_band;
    for (int64_t done = 0, at = block.begin % this->spans_in_band; done < block.size();
         ++band, at = 0) {
      const int64_t count = std::min(this->spans_in_band - at, block.size() - done);
      function(PixelRun{band / this->bands, band % this->bands * kLines, at * span,
                        std::min(count * span, op_.out.sizes[3] - at * span)},
               done * dilation);
      done += count;
    }
  }

  // Calls `function(tile, outputs)` for each tile of a run. At the edge, one may have no outputs.
  RUSHLIGHT_INLINE void for_each_tile(const PixelRun& run, int64_t tile,
                                      const auto& function) const {
    const int64_t step = kIs2d ? 1 : dilation;
    for (int64_t start = 0; start < run.count; start += kOutputs * step) {
      for (int64_t x = start; x < start + step; ++x, ++tile) {
        const int64_t room = std::max<int64_t>(0, run.count - x);
        const int64_t count = room > (kOutputs - 1) * step ? kOutputs : ceil_div(room, step);
        function(tile, PixelRun{run.batch, run.y, run.x + x, count});
      }
    }
  }

  // The last triple of a line overlaps the one before, so that no patch reaches past the windows.
  int64_t first_tap(int64_t triple_in_line) const {
    return std::min(triple_in_line * kTaps, op_.window.sizes[1] - kTaps);
  }

  RUSHLIGHT_INLINE static void store_points(const Vec (&row)[kPoints], float*& to,
                                            int64_t point_stride) {
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kPoints; ++j, to += point_stride) store(row[j], to);
  }

  // Fills inputs_, as [part][triple][point][tile][channel], table_ and well_conditioned_.
  void transform_inputs(Range block, Scratch& scratch) const {
    const int64_t tiles = block.size() * dilation;
    const int64_t point_stride = input_stride_;
    const int64_t channels = channels_;
    float* const zeros = zeros_.in(scratch);
    std::fill_n(zeros, channels, 0.0F);
    TileSet well_conditioned;
    for_each_run(block, [&](const PixelRun& run, int64_t first) {
      for_each_tile(run, first, [&](int64_t tile, const PixelRun& at) RUSHLIGHT_INLINE_LAMBDA {
        PatchEnergy<kPatchLines> energy;
        for (int64_t triple = 0, line = 0, in_line = 0; triple < triples; ++triple) {
          const float* pixels[kPatchLines][kPoints];
          for (int i = 0; i < kPatchLines; ++i) {
            locate_pixels(op_.x, at.batch, op_.window.source(0, at.y, line + i),
                          op_.window.source(1, at.x, first_tap(in_line)), dilation, kPoints, zeros,
                          pixels[i]);
          }
          if (++in_line == triples_in_line) {
            in_line = 0;
            ++line;
          }
          float* row = inputs_.in(scratch) + triple * kAllPoints * point_stride + tile * depth_;
          table_.in(scratch)[triple * tiles + tile] = row;
          for (int64_t channel = 0; channel < channels; channel += kLanes) {
            const Lanes lanes(std::min<int64_t>(kLanes, channels - channel));
            float* to = row + channel / kMaxDepth * triples * kAllPoints * point_stride +
                        channel % kMaxDepth;
            transform<InputTransform, kIs2d>(
                [&](int i, int j)
                    RUSHLIGHT_INLINE_LAMBDA { return lanes.read(pixels[i][j] + channel); },
                [&](int, const auto& points)
                    RUSHLIGHT_INLINE_LAMBDA { store_points(points, to, point_stride); });
          }
          energy.template add<Lanes>(pixels, channels);
        }
        well_conditioned[tile] = energy.is_even(lines_of(at), at.count);
      });
    });
    *well_conditioned_.in(scratch) = well_conditioned;
  }

  // The rows of one panel for some channels of a tap, as floats. They may be put in `buffer`.
  const float* tap_rows(int64_t output, int64_t tap, Range channels, float* buffer) const {
    const int64_t row = tap * weight_.padded(channels_) + channels.begin;
    if (!weight_.is_narrow()) return weight_.at<float>(output, row);
    weight_.widen(output, row, channels.size(), buffer);
    return buffer;
  }

  float* filters_of(int64_t strip, int64_t index, Scratch& scratch) const {
    return filters_.in(scratch) +
           (keeps_filters_ ? strip * pieces() + index : 0) * kAllPoints * filter_stride_;
  }

  // Fills a piece of filters_, as [point][panel][triple][channel][16].
  void transform_filters(int64_t strip, int64_t index, Scratch& scratch) const {
    constexpr int kFilterLines = kIs2d ? kTaps : 1;
    const Piece part = piece(index);
    const int64_t size = part.channels.size() * kPanelWidth;
    const int64_t point_stride = filter_stride_;
    float* filters = filters_of(strip, index, scratch);
    for (int64_t panel = 0; panel < width_of(strip); panel += kPanelWidth) {
      for (int64_t triple = part.triples.begin; triple < part.triples.end;
           ++triple, filters += size) {
        const int64_t in_line = triple % triples_in_line;
        const int64_t first = triple / triples_in_line * op_.window.sizes[1] + first_tap(in_line);
        const int64_t overlap = kIs2d ? 0 : in_line * kTaps - first_tap(in_line);
        const float* taps[kFilterLines * kTaps];
        for (int i = 0; i < kFilterLines * kTaps; ++i)
          taps[i] = tap_rows(strip * kWidth + panel, first + i, part.channels,
                             widened_.in(scratch) + i * size);
        for (int64_t at = 0; at < size; at += kLanes) {
          float* to = filters + at;
          transform<FilterTransform, kIs2d>(
              [&](int i, int j) RUSHLIGHT_INLINE_LAMBDA {
                return j < overlap ? zeros() : load(taps[i * kTaps + j] + at);
              },
              [&](int, const auto& points)
                  RUSHLIGHT_INLINE_LAMBDA { store_points(points, to, point_stride); });
        }
      }
    }
  }

  // The share of the next piece's weights that the GEMM of one point prefetches.
  PrefetchRange weights_after(int64_t strip, int64_t index, int point) const {
    const bool is_last = index + 1 == pieces();
    const Piece next = piece(is_last ? 0 : index + 1);
    const int64_t rows = kIs2d ? kMaxDepth / 4 : next.depth() / 2;
    const int64_t row = kIs2d ? point / 4 * channels_ + point % 4 * rows
                              : next.triples.begin * kTaps * channels_ + point * rows;
    const int64_t output = (is_last ? (strip + 1) % strips_ : strip) * kWidth;
    return weight_.prefetch_range(weight_.at<void>(output, next.channels.begin + row), rows);
  }

  // The output of a block, and the input of the next that this one has not read.
  void list_lines(int64_t block, LinePrefetcher& lines) const {
    for_each_run(blocks_[block], [&](const PixelRun& run, int64_t) {
      lines.add(op_.out, run, run.y, lines_of(run));
    });
    if (block + 1 == blocks_.count) return;
    for_each_run(blocks_[block + 1], [&](const PixelRun& run, int64_t) {
      lines.add(op_.x, run, op_.window.source(0, run.y, op_.window.sizes[0] - 1), kLines);
    });
  }

  // Fills sums_, as [point][tile][channel].
  void multiply_strip(int64_t tiles, int64_t strip, LinePrefetcher& lines, Scratch& scratch) const {
    for (int64_t index = 0; index < pieces(); ++index) {
      if (!keeps_filters_) transform_filters(strip, index, scratch);
      const Piece part = piece(index);
      Gemm gemm = {.rows = tiles,
                   .columns = round_up<int64_t>(width_of(strip), kLanes),
                   .lhs = table_.in(scratch) + part.triples.begin * tiles,
                   .lhs_offset = part.part * triples * kAllPoints * input_stride_,
                   .segments = part.triples.size(),
                   .length = part.channels.size(),
                   .rhs = filters_of(strip, index, scratch),
                   .panel_stride = part.depth() * kPanelWidth,
                   .start_stride = index == 0 ? 0 : width_,
                   .out = sums_.in(scratch),
                   .out_stride = width_};
      for (int point = 0; point < kAllPoints; ++point) {
        if (!keeps_filters_) gemm.next_rhs = weights_after(strip, index, point);
        if (index > 0) gemm.start = gemm.out;
        lines.fetch_one_of(pieces() * kAllPoints);
        multiply(gemm);
        gemm.lhs_offset += input_stride_;
        gemm.rhs += filter_stride_;
        gemm.out += sum_stride_;
      }
    }
  }

  // For these tiles, replaces the first points of sums_ by the outputs themselves.
  [[gnu::cold]] void convolve_directly(Range block, TileSet tiles, int64_t strip,
                                       Scratch& scratch) const {
    const Op::Window& window = op_.window;
    for (int64_t pass = 0; pass < window.sizes[0] * window.sizes[1] * parts_; ++pass) {
      const int64_t tap = pass / parts_;
      const Range channels = piece(pass % parts_ * triple_runs_.count).channels;
      const int64_t size = channels.size() * kPanelWidth;
      const float* rhs = nullptr;
      for (int64_t panel = ceil_div(width_of(strip), kPanelWidth); panel-- > 0;)
        rhs = tap_rows(strip * kWidth + panel * kPanelWidth, tap, channels,
                       widened_.in(scratch) + panel * size);
      for_each_run(block, [&](const PixelRun& run, int64_t first) {
        for_each_tile(run, first, [&](int64_t tile, const PixelRun& at) {
          if (!tiles[tile]) return;
          const float* rows[kLines * kOutputs];
          for (int i = 0; i < kLines; ++i) {
            locate_pixels(op_.x, at.batch, window.source(0, at.y + i, tap / window.sizes[1]),
                          window.source(1, at.x, tap % window.sizes[1]), dilation, kOutputs,
                          zeros_.in(scratch), rows + i * kOutputs);
          }
          float* sums = sums_.in(scratch) + tile * width_;
          multiply({.rows = kLines * kOutputs,
                    .columns = width_of(strip),
                    .lhs = rows,
                    .lhs_offset = channels.begin,
                    .length = channels.size(),
                    .rhs = rhs,
                    .panel_stride = weight_.is_narrow() ? size : op_.weight.strides[0],
                    .start = pass == 0 ? nullptr : sums,
                    .start_stride = pass == 0 ? 0 : sum_stride_,
                    .out = sums,
                    .out_stride = sum_stride_});
        });
      });
    }
  }

  // Writes these tiles of the output. Leaves out of its result those in which a transformed sum is
  // not finite, as from an overflow or an infinite weight: the direct method must write them again.
  TileSet write_tiles(Range block, TileSet tiles, bool are_direct, int64_t strip,
                      Scratch& scratch) const {
    const int64_t point_stride = sum_stride_;
    const int64_t width = width_of(strip);
    const int64_t step = kIs2d ? 1 : dilation;
    const float* const biases = op_.bias.as<float>() + strip * kWidth;
    for_each_run(block, [&](const PixelRun& run, int64_t first) {
      const int64_t lines = lines_of(run);
      const OutputBlock corner = epilogue_.pixels(run.batch, run.y, run.x, strip * kWidth);
      const PostOps post_ops = epilogue_.post_ops(corner);
      const int64_t residual_line = epilogue_.residual_stride(2);
      const int64_t out_line = op_.out.strides[2];
      for_each_tile(run, first, [&](int64_t tile, const PixelRun& at) RUSHLIGHT_INLINE_LAMBDA {
        if (!tiles[tile]) return;
        Vec probe = zeros();
        for (int64_t channel = 0; channel < width; channel += kLanes) {
          const Lanes lanes(std::min<int64_t>(kLanes, width - channel));
          const float* from = sums_.in(scratch) + tile * width_ + channel;
          Vec outputs[kLines][kOutputs];
          if (are_direct) [[unlikely]] {
            for (int i = 0; i < kLines * kOutputs; ++i)
              outputs[i / kOutputs][i % kOutputs] = load(from + i * point_stride);
          } else {
            transform<OutputTransform, kIs2d>(
                [&](int i, int j) RUSHLIGHT_INLINE_LAMBDA {
                  return load(from + (i * kPoints + j) * point_stride);
                },
                [&](int i, const auto& y) RUSHLIGHT_INLINE_LAMBDA {
                  RUSHLIGHT_UNROLL
                  for (int j = 0; j < kOutputs; ++j) outputs[i][j] = y[j];
                });
          }
          const Vec bias = lanes.read(biases + channel);
          for (int64_t i = 0; i < lines && at.count > 0; ++i) {
            const Vec(&y)[kOutputs] = outputs[i];
            probe = probe + ((y[0] + y[1]) + (y[2] + y[3]));
            Vec sums[kOutputs][1] = {{y[0] + bias}, {y[1] + bias}, {y[2] + bias}, {y[3] + bias}};
            PostOps here = post_ops;
            if (here.residual != nullptr)
              here.residual += i * residual_line + (at.x - run.x) * here.residual_stride;
            here.residual_stride *= step;
            store_tile(sums, at.count, lanes, here,
                       corner.data() + i * out_line + (at.x - run.x) * corner.stride(),
                       corner.stride() * step, 0, channel);
          }
        }
        tiles[tile] = std::isfinite(sum_of_lanes(probe));
      });
    });
    return tiles;
  }

  const Op::Conv& op_;
  Weight weight_;
  Epilogue epilogue_;
  int64_t channels_;
  int64_t strips_;
  int64_t width_;  // Of a row of sums_.
  int64_t depth_;  // The channels of a part, which are a row of inputs_.
  int64_t parts_;
  Split triple_runs_;  // The triples into pieces.
  bool keeps_filters_;
  Split blocks_;  // The spans into blocks.

  // From one point's matrix to the next.
  int64_t filter_stride_, input_stride_, sum_stride_;
  ScratchLayout::Part<float> zeros_, inputs_, filters_, widened_, sums_;
  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<TileSet> well_conditioned_;  // Of inputs_.
};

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

template <bool kIs2d>
Step* plan_if_faster(const Op::Conv& op, Planner& planner) {
  const Tiling<kIs2d> tiling(op);
  if (tiling.triples > kMaxTriples || tiling.dilation > tiling.kMaxTiles / 2) return nullptr;
  const int64_t outputs = op.weight.sizes[0];
  const bool has_bf16 = op.weight.dtype == DType::kBF16 && planner.has(kAvx512Bf16);
  const int64_t pixels = op.out.element_count() / outputs;
  const int64_t depth = op.weight.element_count() / outputs;
  const double direct_cost = static_cast<double>(pixels) *
                             static_cast<double>(round_up<int64_t>(outputs, kLanes) * depth) /
                             (has_bf16 ? 4 : 2);
  if (tiling.cost(op.weight) >= direct_cost || !looks_trained(op.weight)) return nullptr;
  return &planner.make<Convolution<kIs2d>>(op, planner);
}

}  // namespace
}  // namespace winograd

Step* plan_winograd(const Op::Conv& op, Planner& planner) {
  using winograd::kTaps;
  const Op::Window& window = op.window;
  const bool has_whole_vectors =
      op.weight.sizes[0] % kLanes == 0 && op.weight.sizes[1] % kLanes == 0;
  if (op.groups != 1 || window.sizes[1] < kTaps || window.strides[1] != 1 ||
      !(kHasLaneMasks || has_whole_vectors))
    return nullptr;
  const bool is_3x3 = window.sizes[0] == kTaps && window.sizes[1] == kTaps &&
                      window.strides[0] == 1 && window.dilations[0] == 1 &&
                      window.dilations[1] == 1;
  return is_3x3 ? winograd::plan_if_faster<true>(op, planner)
                : winograd::plan_if_faster<false>(op, planner);
}

RUSHLIGHT_END_ISA
