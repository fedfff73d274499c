// A 3 by 3 int8 convolution by Winograd's method, which takes a quarter of the multiplications. On
// int16s, each takes twice as long as with VNNI's bytes, and as long as without.
#include "runtime/cpu/conv/integer_winograd.h"

// Arm's int16 products are a quarter as fast as its dot products. And where `portable` stands
// beside another set, its size matters more.
#if defined(RUSHLIGHT_ISA_NEON) || (defined(RUSHLIGHT_ISA_PORTABLE) && defined(__OPTIMIZE_SIZE__))
RUSHLIGHT_BEGIN_ISA
Step* plan_integer_winograd(const Op::IntegerConv& /*op*/, Planner& /*planner*/) { return nullptr; }
RUSHLIGHT_END_ISA
#else

#include "runtime/cpu/conv/integer_winograd_tiles.h"
#include "runtime/cpu/conv/patch.h"
#include "runtime/cpu/gemm/requantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// What a thread's transformed filters, or else its transformed inputs, may take of its cache.
constexpr int64_t kResidentBytes = 600 * 1024;

// For one to three thirds of kWinogradRows, and one or two vectors.
using Multipliers = std::array<std::array<void (*)(const PointGemms&), 2>, 3>;

template <class Pairs>
constexpr Multipliers kMultipliers = []<int... kThirds>(std::integer_sequence<int, kThirds...>) {
  return Multipliers{{{multiply_points<Pairs, (kThirds + 1) * kWinogradRows / 3, 1>,
                       multiply_points<Pairs, (kThirds + 1) * kWinogradRows / 3, 2>}...}};
}(std::make_integer_sequence<int, 3>());

// How a layer is cut up. A group is kWinogradRows tiles, in row-major order through all images.
struct Tiling {
  explicit Tiling(const Op::Layer& op)
      : across(ceil_div<int64_t>(op.out.sizes[3], 4)),
        down(ceil_div<int64_t>(op.out.sizes[2], 4)),
        tiles(op.out.sizes[0] * down * across),
        groups(ceil_div<int64_t>(tiles, kWinogradRows)),
        input_vectors(ceil_div<int64_t>(op.x.sizes[1], kShortLanes)),
        pairs(2 * ceil_div<int64_t>(op.x.sizes[1], 4)),
        strips(ceil_div<int64_t>(op.out.sizes[1], kWinogradStrip)),
        keeps_filters(strips * strip_size() * kVectorBytes <= kResidentBytes),
        blocks(split_at_most(
            groups, keeps_filters
                        ? 1
                        : std::max<int64_t>(1, kResidentBytes / kVectorBytes / group_size()))),
        parts(split_at_most(input_vectors, kMaxWinogradChannels / kShortLanes)) {}

  // In vectors. One more for each point keeps the points in different sets of the cache.
  int64_t input_stride() const { return input_vectors * kWinogradRows + 1; }
  int64_t filter_stride() const { return 2 * pairs + 1; }
  int64_t group_size() const { return kWinogradPoints * input_stride(); }
  int64_t strip_size() const { return kWinogradPoints * filter_stride(); }

  int64_t across, down, tiles, groups;
  int64_t input_vectors, pairs, strips;
  // Whether all filters are transformed once, or else again for each of a few large blocks.
  bool keeps_filters;
  Split blocks;  // Of the groups.
  Split parts;   // Of the input vectors, each few enough for its sums to be exact.
};

// An item is one strip of one block.
class IntegerWinograd final : public Step {
 public:
  IntegerWinograd(const Op::Layer& op, const Tiling& tiling, Planner& planner)
      : op_(op),
        tiling_(tiling),
        requantizer_(op, planner.scratch),
        multipliers_(&kMultipliers<PlainPairs>),
        line_bytes_(line_bytes_of(op.x)) {
#ifndef RUSHLIGHT_ISA_PORTABLE
    if (planner.has(kVnni)) multipliers_ = &kMultipliers<VnniPairs>;
#endif
    ScratchLayout& layout = planner.scratch;
    padding_ = layout.add<int8_t>(line_bytes_);
    inputs_ = layout.add<Shorts>(tiling.blocks.largest() * tiling.group_size());
    filters_ = layout.add<Shorts>((tiling.keeps_filters ? tiling.strips : 1) * tiling.strip_size());
    has_filters_ = layout.add<bool>(tiling.strips);
    points_ = layout.add<Ints>(2 * kWinogradRows * kWinogradPoints);
    sums_ = layout.add<Ints>(2 * (4 * kLinePixels + kMaxIntegerTileRows));
    const int64_t items = tiling.blocks.count * tiling.strips;
    // A thread that takes part of a block transforms all of its inputs.
    const int64_t wanted = planner.wanted_tasks();
    tasks = {items, tiling.blocks.count >= wanted ? wanted : std::min(items, wanted)};
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t block = item / tiling_.strips, channel = item % tiling_.strips * kWinogradStrip;
      const Range groups = tiling_.blocks[block];
      const auto inputs_of = [&](int64_t group) {
        return inputs_.in(scratch) + (group - groups.begin) * tiling_.group_size();
      };
      if (scratch.needs(0, block)) {
        for (int64_t group = groups.begin; group < groups.end; ++group)
          transform_group(group, inputs_of(group), scratch);
      }
      const Shorts* filters = filters_of(channel, scratch);
      for (int64_t group = groups.begin; group < groups.end; ++group)
        convolve(group, channel, inputs_of(group), filters, scratch);
    }
  }

 private:
  static constexpr int64_t kLinePixels = 4 * kWinogradRows;
  // Neighbouring tiles share two columns, which are transformed once for this many tiles.
  static constexpr int64_t kTilesAtOnce = 6;

  int64_t tiles_in(int64_t group) const {
    return std::min<int64_t>(kWinogradRows, tiling_.tiles - group * kWinogradRows);
  }
  int64_t columns_from(int64_t channel) const {
    return std::min<int64_t>(kWinogradStrip, op_.out.sizes[1] - channel);
  }

  // Calls `function(pixels, tile, count)` for a group's tiles that are side by side.
  template <class Function>
  void for_each_run(int64_t group, const Function& function) const {
    const int64_t first = group * kWinogradRows, tiles = tiles_in(group);
    int64_t line = first / tiling_.across;
    for (int64_t tile = 0, x = first % tiling_.across; tile < tiles; ++line, x = 0) {
      const int64_t count = std::min(tiling_.across - x, tiles - tile);
      const int64_t y = line % tiling_.down * 4;
      function(PixelBlock{line / tiling_.down, y, 4 * x, std::min<int64_t>(4, op_.out.sizes[2] - y),
                          std::min(4 * count, op_.out.sizes[3] - 4 * x)},
               tile, count);
      tile += count;
    }
  }

  void transform_group(int64_t group, Shorts* inputs, Scratch& scratch) const {
    for_each_run(group, [&](const PixelBlock& pixels, int64_t tile, int64_t count) {
      const int8_t zero_point = zero_point_of(op_, pixels.batch);
      if (scratch.needs(1, pixels.batch))
        std::fill_n(padding_.in(scratch), line_bytes_, zero_point);
      Six<const int8_t*> lines;
      for (int i = 0; i < 6; ++i) {
        lines[i] =
            line_or(padding_.in(scratch), op_.x, pixels.batch, op_.window.source(0, pixels.y, i));
      }
      for (int64_t done = 0; done < count; done += kTilesAtOnce) {
        transform_tiles(lines, op_.window.source(1, pixels.x + 4 * done, 0),
                        std::min(kTilesAtOnce, count - done), zero_point, inputs + tile + done);
      }
    });
  }

  [[gnu::noinline]] void transform_tiles(const Six<const int8_t*> lines, int64_t left,
                                         int64_t count, int8_t zero_point, Shorts* to) const {
    const int64_t channels = op_.x.sizes[1], width = op_.x.sizes[3], stride = op_.x.strides[3];
    const int64_t point_stride = tiling_.input_stride();
    for (int64_t channel = 0; channel < channels; channel += kShortLanes, to += kWinogradRows) {
      const int64_t lanes = std::min<int64_t>(kShortLanes, channels - channel);
      Six<Shorts> columns[4 * kTilesAtOnce + 2];
      for (int64_t j = 0, x = left; j < 4 * count + 2; ++j, ++x) {
        Six<Shorts> pixels;
        if (static_cast<uint64_t>(x) < static_cast<uint64_t>(width)) [[likely]] {
          // A whole vector is quicker to load, and what it takes of the next pixels has no weight.
          const bool has_more = !kHasLaneMasks && stride == channels &&
                                x * stride + channel + kShortLanes <= line_bytes_;
          RUSHLIGHT_UNROLL
          for (int i = 0; i < 6; ++i) {
            pixels[i] =
                widen_to_shorts(lines[i] + x * stride + channel, has_more ? kShortLanes : lanes);
          }
        } else {
          RUSHLIGHT_UNROLL
          for (Shorts& pixel : pixels) pixel = Shorts{} + zero_point;
        }
        columns[j] = transform_inputs(pixels);
      }
      for (int64_t tile = 0; tile < count; ++tile) {
        const Six<Shorts>* d = columns + 4 * tile;
        Shorts* point = to + tile;
        for (int i = 0; i < 6; ++i) {
          const Six<Shorts> line =
              transform_inputs({d[0][i], d[1][i], d[2][i], d[3][i], d[4][i], d[5][i]});
          RUSHLIGHT_UNROLL
          for (int j = 0; j < 6; ++j, point += point_stride) *point = line[j];
        }
      }
    }
  }

  [[gnu::noinline]] const Shorts* filters_of(int64_t channel, Scratch& scratch) const {
    const int64_t strip = channel / kWinogradStrip;
    Shorts* filters = filters_.in(scratch);
    if (tiling_.keeps_filters) {
      filters += strip * tiling_.strip_size();
      if (scratch.needs(2, 0)) std::fill_n(has_filters_.in(scratch), tiling_.strips, false);
      if (std::exchange(has_filters_.in(scratch)[strip], true)) return filters;
    }
    const TensorView& weight = op_.weight;
    const int64_t vectors = ceil_div<int64_t>(columns_from(channel), kLanes);
    for (int64_t line = 0; line < tiling_.pairs / 2; ++line) {
      for (int64_t v = 0; v < vectors; ++v) {
        transform_filters(weight.as<int8_t>() + channel_offset(weight, channel + v * kLanes) +
                              line * weight.strides[1],
                          weight.strides[3], filters + 2 * line * vectors + v, vectors,
                          tiling_.filter_stride());
      }
    }
    return filters;
  }

  [[gnu::noinline]] void transform_sums_of(int64_t tiles, int64_t vectors, bool adds,
                                           const Scratch& scratch) const {
    const Ints* points = points_.in(scratch);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      for (int64_t v = 0; v < vectors; ++v, points += kWinogradPoints) {
        transform_tile_sums(points, sums_.in(scratch) + 4 * tile * vectors + v, vectors,
                            kLinePixels * vectors, adds);
      }
    }
  }

  void convolve(int64_t group, int64_t channel, const Shorts* inputs, const Shorts* filters,
                Scratch& scratch) const {
    const int64_t tiles = tiles_in(group), columns = columns_from(channel);
    const int64_t vectors = ceil_div<int64_t>(columns, kLanes);
    for (int64_t part = 0; part < tiling_.parts.count; ++part) {
      const auto [begin, end] = tiling_.parts[part];
      (*multipliers_)[(tiles - 1) / (kWinogradRows / 3)][vectors - 1](
          {inputs + begin * kWinogradRows, tiling_.input_stride(),
           filters + begin * kLanes * vectors, tiling_.filter_stride(),
           std::min(end * kLanes, tiling_.pairs) - begin * kLanes, points_.in(scratch)});
      transform_sums_of(tiles, vectors, part > 0, scratch);
    }
    const int64_t stride = vectors * kLanes;
    const auto* sums = reinterpret_cast<const int32_t*>(sums_.in(scratch));
    for_each_run(group, [&](const PixelBlock& pixels, int64_t tile, int64_t /*count*/) {
      StripParams strip;
      requantizer_.prepare_for_image(strip, channel, columns, pixels.batch, 0);
      for (int64_t y = 0; y < pixels.height; ++y) {
        requantizer_.write(
            strip,
            {.rows = pixels.width,
             .sums = sums + (y * kLinePixels + 4 * tile) * stride,
             .stride = stride},
            requantizer_.epilogue().pixels(pixels.batch, pixels.y + y, pixels.x, channel), scratch);
      }
    });
  }

  const Op::Layer& op_;
  Tiling tiling_;
  Requantizer requantizer_;
  const Multipliers* multipliers_;
  int64_t line_bytes_;
  ScratchLayout::Part<int8_t> padding_;  // A line of zero points.
  ScratchLayout::Part<Shorts> inputs_, filters_;
  ScratchLayout::Part<bool> has_filters_;
  ScratchLayout::Part<Ints> points_, sums_;
};

// Both sides are in cycles, as measured on Zen 5.
bool is_worthwhile(const Op::Layer& op, const Tiling& tiling, const Planner& planner) {
  const auto count = [](int64_t n) { return static_cast<float>(n); };
  const float vectors = count(ceil_div<int64_t>(op.out.sizes[1], kLanes));
  const float lines = count(tiling.pairs) * vectors;
  // A tile of one vector waits for its loads.
  const float product = planner.has(kVnni) && vectors == 1 ? 0.7F : 0.53F;
  const float direct = count(op.out.element_count() / op.out.sizes[1]) * 9 * lines * product *
                       (planner.has(kVnni) ? 0.5F : 1);
  const float tiles = count(round_up<int64_t>(tiling.tiles, kWinogradRows / 3));
  return tiles * (kWinogradPoints * lines * (product + 0.03F) + 90 * count(tiling.input_vectors) +
                  100 * vectors * count(tiling.parts.count)) +
             (tiling.keeps_filters ? 100.0F : 150.0F) * lines *
                 count(tiling.keeps_filters ? planner.threads() : tiling.blocks.count) <
         direct;
}

}  // namespace

Step* plan_integer_winograd(const Op::IntegerConv& op, Planner& planner) {
  const Op::Window& window = op.window;
  for (int axis = 0; axis < 2; ++axis) {
    if (window.sizes[axis] != 3 || window.strides[axis] != 1 || window.dilations[axis] != 1)
      return nullptr;
  }
  if (op.groups != 1 || !has_plain_lines(op.x)) return nullptr;
  const Tiling tiling(op);
  return is_worthwhile(op, tiling, planner) ? &planner.make<IntegerWinograd>(op, tiling, planner)
                                            : nullptr;
}

RUSHLIGHT_END_ISA
#endif
