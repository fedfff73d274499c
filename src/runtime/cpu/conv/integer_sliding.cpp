// The commonest depthwise and narrowly grouped int8 convolutions on x86. Sliding tiles store the
// sums of a few lines, which are then requantized together. Doing that in the tiles makes a chain
// of dependent instructions so long that the CPU cannot overlap the columns.
#include "runtime/cpu/conv/integer_sliding.h"

#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
#include "runtime/cpu/conv/channelwise_step.h"
#include "runtime/cpu/conv/depthwise_words.h"
#ifdef RUSHLIGHT_ISA_AVX512
#include "runtime/cpu/conv/sliding_columns_avx512.h"
#else
#include "runtime/cpu/conv/sliding_columns_avx2.h"
#endif

RUSHLIGHT_BEGIN_ISA
namespace {

// A block's sums stay in the first-level cache, beside the lines of the image that it reads.
constexpr int64_t kBlockSums = 4096;
constexpr int64_t kMaxBlockWidth = 64;  // The lines that a tile takes at once then have room.
constexpr int64_t kMaxBlockLines = 16;

using Tiles = void(const SlidingBlock&);

Tiles* tiles_for(const Op::Layer& op) {
  const Op::Window& window = op.window;
  const int64_t stride = window.strides[1];
  if (window.sizes[0] != window.sizes[1] || stride > 2 || (stride == 2 && window.dilations[1] > 1))
    return nullptr;
  const auto by_stride = [&]<int kWidth, int kSize>() -> Tiles* {
    return stride == 1 ? slide_strip<kWidth, kSize, 1> : slide_strip<kWidth, kSize, 2>;
  };
  const int64_t width = op.weight.sizes[1];
  if (window.sizes[0] == 5 && width == 1) return by_stride.operator()<1, 5>();
  if (window.sizes[0] != 3) return nullptr;
  if (width == 1) return by_stride.operator()<1, 3>();
  return width == 4 ? by_stride.operator()<4, 3>() : by_stride.operator()<8, 3>();
}

class SlidingConv final : public ChannelwiseStep {
 public:
  SlidingConv(const Op::Layer& op, const Requantizer& requantizer, Tiles& tiles, Planner& planner)
      : ChannelwiseStep(op, requantizer),
        tiles_(tiles),
        has_vnni_(planner.has(kVnni)),
        line_bytes_(line_bytes_of(op.x)),
        padding_(planner.scratch.add<int8_t>(line_bytes_)) {
    if (is_depthwise()) words_ = DepthwiseWords(op.weight, WordAxis::kDown, planner.scratch);
    // A block has four lines or more, since a tile of one vector takes that many at once.
    const int64_t width = split_at_most(op.out.sizes[3], kMaxBlockWidth).largest();
    const int64_t height =
        std::min(kMaxBlockLines, round_up<int64_t>(ceil_div(kBlockPixels, width), 4));
    sums_ = planner.scratch.add<int32_t>(kBlockSums + kMaxIntegerTileRows * kIntegerStrip);
    plan(height, width, planner);
  }

 private:
  // A block's strips share cache lines, so it is small, but it must repay each strip's set-up.
  static constexpr int64_t kBlockPixels = 192;

  void convolve(const PixelBlock& block, int64_t channel, int64_t columns,
                Scratch& scratch) const override {
    const Op::Window& window = op_.window;
    const TensorView& x = op_.x;
    const int8_t padding = zero_point_of(op_, block.batch);
    if (scratch.needs(0, block.batch)) std::fill_n(padding_.in(scratch), line_bytes_, padding);
    const int8_t* sources[kMaxBlockLines * kMaxSlidingSize];
    const int8_t** source = sources;
    for (int64_t line = 0; line < round_up<int64_t>(block.height, 4); ++line) {
      for (int64_t i = 0; i < window.sizes[0]; ++i)
        *source++ =
            line_or(padding_.in(scratch), x, block.batch, window.source(0, block.y + line, i));
    }
    const int8_t* weights = is_depthwise()
                                ? words_.strip(channel, scratch)
                                : op_.weight.as<int8_t>() + channel_offset(op_.weight, channel);
    const int64_t stride = std::bit_ceil<uint64_t>(round_up<int64_t>(columns, kLanes));
    const int64_t tile_lines = sliding_lines_at_once(columns);
    const int64_t at_once = kBlockSums / (tile_lines * block.width * stride) * tile_lines;
    StripParams strip;
    requantizer_.prepare_for_image(strip, channel, columns, block.batch, kSlidingBias);
    int32_t* const sums = sums_.in(scratch);
    for (int64_t y = 0; y < block.height; y += at_once) {
      const PixelBlock part = {block.batch, block.y + y, block.x,
                               std::min(at_once, block.height - y), block.width};
      tiles_({part.height, part.width, channel, columns, sums, stride, weights,
              sources + y * window.sizes[0], x.sizes[3], x.strides[3], window.source(1, block.x, 0),
              window.dilations[1], padding_.in(scratch), has_vnni_});
      for_each_run(part, channel, [&](const OutputBlock& out, int64_t line, int64_t rows) {
        requantizer_.write(
            strip, {.rows = rows, .sums = sums + line * block.width * stride, .stride = stride},
            out, scratch);
      });
    }
  }

  Tiles& tiles_;
  bool has_vnni_;
  int64_t line_bytes_;
  ScratchLayout::Part<int8_t> padding_;  // A line of zero points.
  ScratchLayout::Part<int32_t> sums_;
  DepthwiseWords words_;
};

}  // namespace

Step* plan_sliding_conv(const Op::Layer& op, const Requantizer& requantizer, Planner& planner) {
  Tiles* tiles = tiles_for(op);
  if (!can_slide(op, planner) || tiles == nullptr || !has_plain_lines(op.x)) return nullptr;
  return &planner.make<SlidingConv>(op, requantizer, *tiles, planner);
}

RUSHLIGHT_END_ISA
#else
RUSHLIGHT_BEGIN_ISA
Step* plan_sliding_conv(const Op::Layer& /*op*/, const Requantizer& /*requantizer*/,
                        Planner& /*planner*/) {
  return nullptr;
}
RUSHLIGHT_END_ISA
#endif
