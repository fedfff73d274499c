// Each tile of outputs comes from one GEMM for each point of the transforms. A 3x3 window is
// transformed along both axes, with 36 points for 4x4 outputs. Any other is transformed along its
// lines only, with 6 points for 4 outputs, and each three taps of a line add to the GEMMs' depth.
//
// Filters are transformed in each call: stored, they would be up to four times as large.
#include "runtime/cpu/conv/winograd.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>

#include "format/panels.h"
#include "runtime/cpu/conv/winograd_conditioning.h"
#include "runtime/cpu/conv/winograd_gemm.h"
#include "runtime/cpu/conv/winograd_tiling.h"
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
constexpr int64_t kCachedFilters = kLanes == 16 ? 150 * 1024 : 75 * 1024;
// Padding between two points' matrices, so that a transform's vectors use different cache sets.
constexpr int64_t kSkew = 16;
constexpr int64_t kMaxTriples = 32;

// The end of a pixel's channels is free only with masks. Elsewhere there are whole vectors.
using Lanes = std::conditional_t<kHasLaneMasks, FirstLanes, AllLanes>;

// An item is a strip of output channels, for a block of spans.
template <bool kIs2d>
class Convolution final : public Step, Tiling<kIs2d> {
  using Base = Tiling<kIs2d>;
  using Base::dilation, Base::stores_filters, Base::triples, Base::triples_in_line;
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
    const int64_t items = ceil_div(this->spans, block_spans_) * strips_;
    tasks = keeps_filters_ ? planner.ranges_of(items) : one_by_one(items);

    height_ = padded_rows(block_spans_ * dilation);
    triple_stride_ = round_up<int64_t>(channels_, kLanes) * height_;
    input_stride_ = triples * triple_stride_ + kSkew;
    sum_stride_ = height_ * width_ + kSkew;
    ScratchLayout& layout = planner.scratch;
    patch_ = layout.add<float>(kAllPoints * channels_);
    inputs_ = layout.add<float>(kAllPoints * input_stride_);
    filters_ =
        layout.add<float>((keeps_filters_ ? strips_ * pieces() : 1) * kAllPoints * filter_stride_);
    widened_ = layout.add<float>(weight_.is_narrow() ? kTaps * kTaps * depth_ * kPanelWidth : 0);
    sums_ = layout.add<float>(kAllPoints * sum_stride_);
    well_conditioned_ = layout.add<TileSet>(1);
  }

  void run(Range items, Scratch& scratch) const override {
    if (scratch.needs(1, 0)) prepare(block_at(items.begin / strips_).size() * dilation, scratch);
    for (int64_t item = items.begin; item < items.end; ++item) {
      const Range block = block_at(item / strips_);
      const int64_t strip = item % strips_;
      if (scratch.needs(0, item / strips_)) transform_inputs(block, scratch);
      multiply_strip(item / strips_, strip, scratch);
      const TileSet written = write_tiles(block, *well_conditioned_.in(scratch), strip, scratch);
      if (std::cmp_less(written.count(), block.size() * dilation))
        convolve_directly(block, ~written, strip, scratch);
      if (epilogue_.is_all_post_ops()) continue;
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
    Range channels;
    Range triples;

    // The GEMMs take several channels in a round.
    int64_t padded_channels() const { return round_up<int64_t>(channels.size(), kUnroll); }
  };

  int64_t pieces() const { return parts_ * triple_runs_.count; }
  Piece piece(int64_t index) const {
    const int64_t part = index / triple_runs_.count;
    return {{part * depth_, std::min((part + 1) * depth_, channels_)},
            triple_runs_[index % triple_runs_.count]};
  }
  int64_t width_of(int64_t strip) const {
    return std::min(kWidth, op_.out.sizes[1] - strip * kWidth);
  }
  int64_t lines_of(const PixelRun& run) const {
    return std::min<int64_t>(kLines, op_.out.sizes[2] - run.y);
  }

  Range block_at(int64_t index) const {
    return {index * block_spans_, std::min((index + 1) * block_spans_, this->spans)};
  }

  void plan_blocks(int64_t threads) {
    const int64_t tiles = this->spans * dilation;
    keeps_filters_ = strips_ * pieces() * kAllPoints * filter_stride_ <= kCachedFilters &&
                     tiles >= kMaxTiles * threads;
    if (keeps_filters_) {
      // They need no long block to repay them, and a short one stays in the first-level cache.
      const int64_t rows = full_rows(op_.out.sizes[1]) * (kIs2d ? 1 : 4);
      block_spans_ = std::max<int64_t>(1, std::min(rows, kMaxTiles) / dilation);
      return;
    }
    int64_t blocks = ceil_div(this->spans, kMaxTiles / dilation);
    // Threads share out the tiles if each gets enough to repay its own transform of the filters.
    const int64_t even_blocks = round_up(blocks, threads);
    if (strips_ % threads != 0 || tiles / even_blocks >= kMaxTiles / 3)
      blocks = std::max(blocks, std::min(even_blocks, tiles / kTileRows));
    block_spans_ = ceil_div(this->spans, blocks);
  }

  // Before a thread's first block, which has `tiles` tiles.
  void prepare(int64_t tiles, Scratch& scratch) const {
    for (int64_t i = 0; keeps_filters_ && i < strips_ * pieces(); ++i)
      transform_filters(i / pieces(), i % pieces(), scratch);
    // The GEMMs may read further rows, and stray subnormal numbers there would slow them.
    for (int point = 0; point < kAllPoints && tiles < height_; ++point) {
      float* rows = inputs_.in(scratch) + point * input_stride_;
      for (int64_t at = 0; at < triples * triple_stride_; at += height_ * kLanes) {
        for (int64_t row = tiles; row < height_; ++row) store(zeros(), rows + at + row * kLanes);
      }
    }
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
    for (int j = 0; j < kPoints; ++j, to = opaque(to + point_stride)) store(row[j], to);
  }

  // The inputs of one triple of a tile.
  struct Patch {
    const float* corner;
    int64_t line_stride;
    int64_t pixel_stride;

    const float* pixel(int i, int j) const { return corner + i * line_stride + j * pixel_stride; }
  };

  // A patch that reaches into the padding is copied.
  [[gnu::noinline]] Patch copy_patch(int64_t batch, int64_t y, int64_t x, float* buffer) const {
    float* to = buffer;
    for (int i = 0; i < kPatchLines; ++i) {
      const float* pixels[kPoints];
      locate_pixels<float>(op_.x, batch, y + i, x, dilation, kPoints, nullptr, pixels);
      for (const float* from : pixels) {
        for_each_vector(channels_, [&](int64_t at, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
          lanes.write(from == nullptr ? zeros() : lanes.read(from + at), to + at);
        });
        to += channels_;
      }
    }
    return {buffer, kPoints * channels_, channels_};
  }

  // Calls `function(triple, patch)` for each triple of the tile with these outputs.
  RUSHLIGHT_INLINE void for_each_patch(const PixelRun& at, Scratch& scratch,
                                       const auto& function) const {
    const TensorView& image = op_.x;
    for (int64_t triple = 0, line = 0, in_line = 0; triple < (kIs2d ? 1 : triples); ++triple) {
      const int64_t y = op_.window.source(0, at.y, line);
      const int64_t x = op_.window.source(1, at.x, kIs2d ? 0 : first_tap(in_line));
      const bool is_inside = y >= 0 && y + kPatchLines <= image.sizes[2] && x >= 0 &&
                             x + (kPoints - 1) * dilation < image.sizes[3];
      const int64_t offset =
          at.batch * image.strides[0] + y * image.strides[2] + x * image.strides[3];
      function(triple, is_inside ? Patch{image.as<float>() + offset, image.strides[2],
                                         dilation * image.strides[3]}
                                 : copy_patch(at.batch, y, x, patch_.in(scratch)));
      if (++in_line == triples_in_line) {
        in_line = 0;
        ++line;
      }
    }
  }

  [[gnu::noinline]] bool is_well_conditioned(const PixelRun& at, Scratch& scratch) const {
    float energies[kPatchLines][kPoints] = {};
    for_each_patch(at, scratch, [&](int64_t, const Patch& patch) {
      for (int i = 0; i < kAllPoints; ++i) {
        const float* pixel = patch.pixel(i / kPoints, i % kPoints);
        Vec sum = zeros();
        for_each_vector(channels_, [&](int64_t channel, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
          const Vec x = lanes.read(pixel + channel);
          sum = mul_add(x, x, sum);
        });
        energies[i / kPoints][i % kPoints] += sum_of_lanes(sum);
      }
    });
    return is_even(energies, lines_of(at), at.count);
  }

  // Fills inputs_ and well_conditioned_.
  void transform_inputs(Range block, Scratch& scratch) const {
    const int64_t point_stride = input_stride_;
    const int64_t channels = channels_;
    TileSet well_conditioned;
    for_each_run(block, [&](const PixelRun& run, int64_t first) {
      for_each_tile(run, first, [&](int64_t tile, const PixelRun& at) RUSHLIGHT_INLINE_LAMBDA {
        MiddleEnergy<kPatchLines> energy;
        for_each_patch(at, scratch, [&](int64_t triple, Patch patch) RUSHLIGHT_INLINE_LAMBDA {
          float* row = inputs_.in(scratch) + triple * triple_stride_ + tile * kLanes;
          for (int64_t channel = 0; channel < channels; channel += kLanes) {
            const Lanes lanes(std::min<int64_t>(kLanes, channels - channel));
            float* to = row + channel * height_;
            const float* from = nullptr;
            transform<InputTransform, kIs2d>(
                [&](int i, int j) RUSHLIGHT_INLINE_LAMBDA {
                  from = opaque(i == 0 ? patch.pixel(0, j) + channel : from + patch.line_stride);
                  const Vec x = lanes.read(from);
                  energy.add(i, j, x);
                  return x;
                },
                [&](int, const auto& points)
                    RUSHLIGHT_INLINE_LAMBDA { store_points(points, to, point_stride); });
          }
        });
        well_conditioned[tile] = energy.proves_even() || is_well_conditioned(at, scratch);
      });
    });
    *well_conditioned_.in(scratch) = well_conditioned;
  }

  // The rows of one panel for some channels of a tap, as floats. They may be put in `buffer`.
  const float* tap_rows(int64_t output, int64_t tap, Range channels, float* buffer) const {
    return weight_.floats(output, tap * weight_.padded(channels_) + channels.begin, channels.size(),
                          buffer);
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
    const int64_t padded_size = part.padded_channels() * kPanelWidth;
    const int64_t point_stride = filter_stride_;
    float* filters = filters_of(strip, index, scratch);
    for (int64_t panel = 0; panel < width_of(strip); panel += kPanelWidth) {
      for (int64_t triple = part.triples.begin; triple < part.triples.end;
           ++triple, filters += padded_size) {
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
        for (int point = 0; point < kAllPoints && size < padded_size; ++point)
          std::fill_n(filters + point * point_stride + size, padded_size - size, 0.0F);
      }
    }
  }

  // The weights of the piece after this one.
  void list_weights(int64_t strip, int64_t index, LinePrefetcher& lines) const {
    if (++index == pieces()) {
      index = 0;
      strip = (strip + 1) % strips_;
    }
    const Piece next = piece(index);
    const int64_t taps = op_.window.sizes[0] * op_.window.sizes[1];
    const int64_t first = next.triples.begin * taps / triples;
    const int64_t tap_rows = weight_.padded(channels_);
    for (int64_t panel = 0; panel < width_of(strip); panel += kPanelWidth) {
      lines.add(weight_.at<void>(strip * kWidth + panel, first * tap_rows + next.channels.begin),
                weight_.bytes_of(next.channels.size()),
                ceil_div(next.triples.end * taps, triples) - first, weight_.bytes_of(tap_rows));
    }
  }

  // A strip's output, and after the last strip the next block's input.
  void list_images(int64_t block, int64_t strip, LinePrefetcher& lines) const {
    for_each_run(block_at(block), [&](const PixelRun& run, int64_t) {
      lines.add(op_.out, run, {strip * kWidth, strip * kWidth + width_of(strip)}, run.y, kLines);
    });
    if (strip + 1 < strips_) return;
    for_each_run(block_at(block + 1), [&](PixelRun run, int64_t) {
      // Its upper lines and first columns have been read before.
      run.x = std::max<int64_t>(0, op_.window.source(1, run.x, op_.window.sizes[1] - 1));
      lines.add(op_.x, run, {0, channels_}, op_.window.source(0, run.y, op_.window.sizes[0] - 1),
                kLines);
    });
  }

  // Fills sums_.
  void multiply_strip(int64_t block, int64_t strip, Scratch& scratch) const {
    PointGemms gemms = {.points = kAllPoints,
                        .tiles = block_at(block).size() * dilation,
                        .columns = round_up<int64_t>(width_of(strip), kLanes),
                        .triples = triples,
                        .channels = channels_,
                        .inputs = inputs_.in(scratch),
                        .input_stride = input_stride_,
                        .triple_stride = triple_stride_,
                        .vector_stride = height_ * kLanes,
                        .filter_stride = filter_stride_,
                        .sums = sums_.in(scratch),
                        .sum_stride = sum_stride_,
                        .row_stride = width_};
    if constexpr (kTransformsInRegisters) {
      if (!stores_filters) {
        return multiply(gemms, RawFilters{weight_.at<float>(strip * kWidth), op_.weight.strides[0],
                                          channels_ * kPanelWidth});
      }
    }
    for (int64_t index = 0; index < pieces(); ++index) {
      LinePrefetcher lines;
      if (!keeps_filters_) {
        transform_filters(strip, index, scratch);
        list_weights(strip, index, lines);
      }
      if (index + 1 == pieces()) list_images(block, strip, lines);
      const Piece part = piece(index);
      gemms.triples = part.triples.size();
      gemms.channels = part.padded_channels();
      gemms.inputs =
          inputs_.in(scratch) + part.triples.begin * triple_stride_ + part.channels.begin * height_;
      gemms.filters = filters_of(strip, index, scratch);
      gemms.adds_to_sums = index > 0;
      multiply(gemms, lines);
    }
  }

  // The outputs of a strip from the start of a run on.
  class Output {
   public:
    Output(const Convolution& layer, const PixelRun& run, int64_t strip)
        : corner_(layer.epilogue_.pixels(run.batch, run.y, run.x, strip * kWidth)),
          post_ops_(layer.epilogue_.post_ops(corner_)),
          line_stride_(layer.op_.out.strides[2]),
          residual_line_stride_(layer.epilogue_.residual_stride(2)),
          step_(kIs2d ? 1 : layer.dilation) {}

    float* at(int64_t line, int64_t x) const {
      return corner_.data() + line * line_stride_ + x * corner_.stride();
    }
    /// From one output of a tile to the next in its line.
    int64_t stride() const { return corner_.stride() * step_; }
    PostOps post_ops(int64_t line, int64_t x) const {
      PostOps here = post_ops_;
      if (here.residual != nullptr)
        here.residual += line * residual_line_stride_ + x * here.residual_stride;
      here.residual_stride *= step_;
      return here;
    }

   private:
    OutputBlock corner_;
    PostOps post_ops_;
    int64_t line_stride_, residual_line_stride_, step_;
  };

  // Writes these tiles of the output without the transforms.
  [[gnu::cold]] void convolve_directly(Range block, TileSet tiles, int64_t strip,
                                       Scratch& scratch) const {
    const Op::Window& window = op_.window;
    float* const padding = patch_.in(scratch);
    std::fill_n(padding, channels_, 0.0F);
    const int64_t passes = window.sizes[0] * window.sizes[1] * parts_;
    for (int64_t pass = 0; pass < passes; ++pass) {
      const int64_t tap = pass / parts_;
      const Range channels = piece(pass % parts_ * triple_runs_.count).channels;
      const int64_t size = channels.size() * kPanelWidth;
      Gemm gemm = {.columns = width_of(strip),
                   .lhs_offset = channels.begin,
                   .length = channels.size(),
                   .panel_stride = weight_.is_narrow() ? size : op_.weight.strides[0]};
      for (int64_t panel = ceil_div(width_of(strip), kPanelWidth); panel-- > 0;)
        gemm.rhs = tap_rows(strip * kWidth + panel * kPanelWidth, tap, channels,
                            widened_.in(scratch) + panel * size);
      for_each_run(block, [&](const PixelRun& run, int64_t first) {
        const Output output(*this, run, strip);
        for_each_tile(run, first, [&](int64_t tile, const PixelRun& at) {
          for (int64_t i = 0; tiles[tile] && at.count > 0 && i < lines_of(at); ++i) {
            const float* rows[kOutputs];
            locate_pixels(op_.x, at.batch, window.source(0, at.y + i, tap / window.sizes[1]),
                          window.source(1, at.x, tap % window.sizes[1]), dilation, at.count,
                          padding, rows);
            gemm.rows = at.count;
            gemm.lhs = rows;
            gemm.to.out = output.at(i, at.x - run.x);
            gemm.to.out_stride = output.stride();
            gemm.to.start = pass == 0 ? op_.bias.as<float>() + strip * kWidth : gemm.to.out;
            gemm.to.start_stride = pass == 0 ? 0 : gemm.to.out_stride;
            if (pass + 1 == passes) gemm.to.post_ops = output.post_ops(i, at.x - run.x);
            RUSHLIGHT_ISA::multiply(gemm);
          }
        });
      });
    }
  }

  // Writes these tiles of the output. Leaves out of its result those in which a transformed sum is
  // not finite, as from an overflow or an infinite weight: the direct method must write them again.
  TileSet write_tiles(Range block, TileSet tiles, int64_t strip, Scratch& scratch) const {
    const int64_t point_stride = sum_stride_;
    const int64_t width = width_of(strip);
    const float* const biases = op_.bias.as<float>() + strip * kWidth;
    for_each_run(block, [&](const PixelRun& run, int64_t first) {
      const int64_t lines = lines_of(run);
      const Output output(*this, run, strip);
      for_each_tile(run, first, [&](int64_t tile, const PixelRun& at) RUSHLIGHT_INLINE_LAMBDA {
        if (!tiles[tile] || at.count == 0) return;
        const int64_t x = at.x - run.x;
        Vec probe = zeros();
        for (int64_t channel = 0; channel < width; channel += kLanes) {
          const Lanes lanes(std::min<int64_t>(kLanes, width - channel));
          const float* const from = sums_.in(scratch) + tile * width_ + channel;
          const float* next = nullptr;
          const Vec bias = lanes.read(biases + channel);
          transform<OutputTransform, kIs2d>(
              [&](int i, int j) RUSHLIGHT_INLINE_LAMBDA {
                next = opaque(i == 0 ? from + j * point_stride : next + kPoints * point_stride);
                return load(next);
              },
              [&](int i, const auto& y) RUSHLIGHT_INLINE_LAMBDA {
                if (i >= lines) return;
                probe = probe + ((y[0] + y[1]) + (y[2] + y[3]));
                Vec sums[kOutputs][1] = {
                    {y[0] + bias}, {y[1] + bias}, {y[2] + bias}, {y[3] + bias}};
                store_tile(sums, at.count, lanes, output.post_ops(i, x), output.at(i, x),
                           output.stride(), 0, channel);
              });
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
  int64_t depth_;  // The channels of a part.
  int64_t parts_;
  Split triple_runs_;  // The triples into pieces.
  bool keeps_filters_;
  int64_t block_spans_;
  int64_t height_;  // The tiles that a block has room for.

  // PointGemms has the layouts.
  int64_t filter_stride_, input_stride_, triple_stride_, sum_stride_;
  ScratchLayout::Part<float> patch_, inputs_, filters_, widened_, sums_;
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
  const int64_t pixels = op.out.element_count() / outputs;
  const int64_t depth = op.weight.element_count() / outputs;
  const bool has_bf16 = op.weight.dtype == DType::kBF16 && planner.has(kAvx512Bf16);
  // The micro-kernels for bfloat16 and for few columns take half the lanes, or fewer.
  const bool is_halved = has_bf16 || (kHasLaneMasks && outputs <= kLanes / 2);
  // Rounding the inputs to bfloat16 costs about as much as four more lanes.
  const int64_t lanes =
      round_up<int64_t>(outputs, kLanes) / (is_halved ? 2 : 1) + (has_bf16 ? 4 : 0);
  const double direct_cost = static_cast<double>(pixels) * static_cast<double>(lanes * depth) / 2;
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
  if (is_3x3) return winograd::plan_if_faster<true>(op, planner);
  return kHasFewTiles ? nullptr : winograd::plan_if_faster<false>(op, planner);
}

RUSHLIGHT_END_ISA
