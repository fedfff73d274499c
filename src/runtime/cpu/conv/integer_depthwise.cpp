// int8 convolutions that are depthwise or have narrow groups, as lanewise GEMMs: each output
// channel takes its dot products with a word of inputs of its own. For a depthwise layer that word
// holds four taps along a line, and for a group, four of its channels.
#include "runtime/cpu/conv/integer_depthwise.h"

#include <algorithm>

#include "runtime/cpu/conv/channelwise_step.h"
#include "runtime/cpu/conv/depthwise_words.h"
#include "runtime/cpu/conv/integer_sliding.h"
#include "runtime/cpu/simd/interleave.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A strip's channels in one line of an image.
struct Line {
  const int8_t* first;  // In column 0.
  int64_t width;        // 0 for a line of padding.
  int64_t stride;
  int64_t channels;
  int64_t dilation;
  int8_t padding;
  uint8_t bias;

  RUSHLIGHT_INLINE Ints read(int64_t x) const {
    const bool is_inside = static_cast<uint64_t>(x) < static_cast<uint64_t>(width);
    return (is_inside ? load_bytes(first + x * stride, channels) : splat_bytes(padding)) ^
           splat_bytes(bias);
  }
};

using Packer = void (*)(const Line& line, const Positions& columns, int8_t* to, int64_t stride,
                        int64_t plane);

// The word at a position ends with the two taps that begin the word two taps on. So the positions
// are taken in chains that far apart, which zip each pair once.
void pack_taps(const Line& shared, const Positions& columns, int8_t* to, int64_t stride,
               int64_t plane) {
  const Line line = shared;  // A local copy cannot alias the stores.
  const auto [first, step, count] = columns;
  const int64_t vectors = ceil_div<int64_t>(line.channels, kLanes);
  const int64_t hop = 2 * line.dilation;
  const int64_t chains = step == 1 ? hop : step == hop ? 1 : hop % step == 0 ? hop / step : count;
  const auto pair = [&](int64_t x) RUSHLIGHT_INLINE_LAMBDA {
    return zip_bytes(for_zipping(line.read(x)), for_zipping(line.read(x + line.dilation)));
  };
  for (int64_t chain = 0; chain < std::min(chains, count); ++chain) {
    int64_t x = first + chain * step;
    BytePairs before = pair(x);
    for (int64_t i = chain; i < count; i += chains) {
      const BytePairs after = pair(x += hop);
      const Quads words = zip_pairs(before, after);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < 4; ++v) {
        if (v == 0 || v < vectors)
          store_planes(words.parts[v], to + i * stride + v * kVectorBytes, plane);
      }
      before = after;
    }
  }
}

// A position has each group's first word in all of its lanes, and then likewise any second word.
template <int kWidth>
void pack_groups(const Line& shared, const Positions& columns, int8_t* to, int64_t stride,
                 int64_t plane) {
  const Line line = shared;
  const auto [first, step, count] = columns;
  for (int64_t i = 0; i < count; ++i, to += stride) {
    for_each_plane(line.read(first + i * step), to, plane,
                   [](Ints words, int8_t* place) RUSHLIGHT_INLINE_LAMBDA {
                     spread_words<kWidth, 0>(words).store(place);
                     if constexpr (kWidth == 8)
                       spread_words<kWidth, 1>(words).store(place + 4 * kVectorBytes);
                   });
  }
}

class LanewiseConv final : public ChannelwiseStep {
 public:
  LanewiseConv(const Op::Layer& op, const Requantizer& requantizer, Planner& planner)
      : ChannelwiseStep(op, requantizer),
        kernel_(cheapest_for_bytes(1, planner)),
        words_(ceil_div<int64_t>(op.weight.sizes[1], 4)),
        places_across_(ceil_div(op.window.sizes[1], taps_in_place())),
        lines_(op.window.sizes[0] * places_across_ * words_),
        place_bytes_(4 * (is_depthwise()
                              ? std::min(kIntegerStrip, round_up<int64_t>(op.out.sizes[1], kLanes))
                              : kIntegerStrip * words_)) {
    choose_blocks(planner);
    patch_ = patch_for(height_, width_);
    lhs_ = PackedLhs(kernel_, height_ * width_, lines_, patch_.bytes(height_), planner.scratch);
    if (is_depthwise()) weights_ = DepthwiseWords(op.weight, WordAxis::kAcross, planner.scratch);
  }

 private:
  // A patch is written and then read several times, so it should stay in the first-level cache.
  static constexpr int64_t kPatchBytes = 24 * 1024;

  int64_t taps_in_place() const { return is_depthwise() ? 4 : 1; }
  Patch patch_for(int64_t height, int64_t width) const {
    return {op_, height, width, place_bytes_, taps_in_place()};
  }

  // Lines that neighbouring patches both read are packed twice, so a block is several lines high.
  // Whole lines are best, since a tile can then go on from one to the next.
  void choose_blocks(const Planner& planner) {
    const int64_t height = op_.out.sizes[2], width = op_.out.sizes[3];
    const Op::Window& window = op_.window;
    const auto bytes = [&](int64_t lines, int64_t columns) {
      return patch_for(lines, columns).bytes(lines) * kernel_.planes;
    };
    const int64_t overlap = (window.sizes[0] - 1) * window.dilations[0] / window.strides[0];
    const int64_t least = std::min(height, std::clamp<int64_t>(overlap, 4, 16));
    const int64_t whole = bytes(least, width);
    const int64_t piece = ceil_div(width, ceil_div(whole, kPatchBytes));
    const int64_t columns =
        whole <= kPatchBytes * 3 / 2 ? width : std::min(width, round_up(piece, kernel_.traits.mr));
    const int64_t first = bytes(least, columns);
    const int64_t per_line = std::max<int64_t>(1, bytes(least + 1, columns) - first);
    const int64_t most = least + std::max<int64_t>(0, kPatchBytes - first) / per_line;
    plan(split_at_most(height, most).largest(), columns, planner);
  }

  void fill_tables(const Scratch& scratch) const {
    int64_t* start = lhs_.line_starts(scratch);
    for (int64_t i = 0; i < op_.window.sizes[0]; ++i) {
      for (int64_t j = 0; j < places_across_; ++j) {
        for (int64_t word = 0; word < words_; ++word)
          *start++ = patch_.tap_start(i, j) + word * 4 * kIntegerStrip;
      }
    }
    for (int64_t y = 0; y < height_; ++y)
      patch_.find_rows(lhs_.bytes(scratch), y, 0, width_, lhs_.rows(scratch) + y * width_);
    lhs_.end_rows(height_ * width_, scratch);
  }

  Packer packer() const {
    if (is_depthwise()) return pack_taps;
    return words_ == 1 ? pack_groups<4> : pack_groups<8>;
  }

  void convolve(const PixelBlock& block, int64_t channel, int64_t columns,
                Scratch& scratch) const override {
    if (scratch.needs(0, 0)) fill_tables(scratch);
    const Packer pack = packer();
    Line line = {.stride = op_.x.strides[3],
                 .channels = columns,
                 .dilation = op_.window.dilations[1],
                 .padding = zero_point_of(op_, block.batch),
                 .bias = kernel_.input_bias};
    patch_.fill(block, lhs_.bytes(scratch),
                [&](const int8_t* first, const Positions& positions, int8_t* to) {
                  line.first = first != nullptr ? first + channel : nullptr;
                  line.width = first != nullptr ? op_.x.sizes[3] : 0;
                  pack(line, positions, to, place_bytes_, lhs_.second_plane());
                });

    StripParams strip;
    requantizer_.prepare_for_image(strip, channel, columns, block.batch, kernel_.input_bias);
    IntegerGemm gemm = {.lines = lines_,
                        .is_lanewise = true,
                        .spans = 1,
                        .span_lines = lines_,
                        .rhs = is_depthwise()
                                   ? weights_.strip(channel, scratch)
                                   : op_.weight.as<int8_t>() + channel_offset(op_.weight, channel),
                        .panel_stride = 4 * kPanelWidth * lines_};
    lhs_.attach(gemm, scratch);
    for_each_run(block, channel, [&](const OutputBlock& run, int64_t y, int64_t rows) {
      gemm.rows = lhs_.rows(scratch) + y * width_;
      requantizer_.multiply(kernel_, gemm, rows, strip, kernel_.can_requantize, scratch,
                            [&](int64_t first, int64_t count, const auto& write) {
                              if (first == 0) return write(run, count, 0);
                              OutputBlock rest = run;
                              requantizer_.epilogue().advance(rest, first);
                              write(rest, count, 0);
                            });
    });
  }

  const IntegerMicroKernel& kernel_;
  int64_t words_;          // Of each output channel, at one place.
  int64_t places_across_;  // Under a line of the window.
  int64_t lines_;          // Of the weight.
  int64_t place_bytes_;
  Patch patch_;
  PackedLhs lhs_;
  DepthwiseWords weights_;
};

}  // namespace

Step& integer_depthwise_conv2d(const Op::IntegerConv& op, Planner& planner) {
  const auto& requantizer = planner.make<Requantizer>(op, planner.scratch);
  if (Step* sliding = plan_sliding_conv(op, requantizer, planner)) return *sliding;
  return planner.make<LanewiseConv>(op, requantizer, planner);
}

Step* plan_narrow_integer_groups(const Op::IntegerConv& op, Planner& planner) {
  const int64_t width = op.weight.sizes[1];
  const bool are_narrow =
      op.groups > 1 && (width == 4 || width == 8) && op.weight.sizes[0] == op.groups * width;
  return are_narrow ? &integer_depthwise_conv2d(op, planner) : nullptr;
}

RUSHLIGHT_END_ISA
