// The commonest depthwise and narrowly grouped int8 convolutions, with AVX-512 VNNI. A tile slides
// along a line of the image, which it reads in place. Each column of the window is put in words
// once, and added to all the outputs that it feeds. The oldest of them is then stored, and a few
// lines of those are requantized together. Doing that here too makes a chain of dependent
// instructions so long that the CPU cannot overlap the columns.
#include "runtime/cpu/conv/integer_sliding.h"

#include "runtime/cpu/conv/channelwise_step.h"
#include "runtime/cpu/conv/depthwise_words.h"
#include "runtime/cpu/gemm/integer_dots.h"
#include "runtime/cpu/simd/interleave.h"

RUSHLIGHT_BEGIN_ISA
#ifdef RUSHLIGHT_ISA_AVX512
namespace {

constexpr int kMaxSize = 5;
// A block's sums stay in the first-level cache, beside the lines of the image that it reads.
constexpr int64_t kBlockSums = 64 * kIntegerStrip;
constexpr int64_t kMaxBlockLines = 16;

// A strip of the channels of some output pixels.
struct Block {
  int64_t height;
  int64_t width;
  int64_t channel;
  int64_t columns;
  int32_t* sums;  // In row-major order, with as many vectors for each pixel as the tile has.
  const int8_t* weights;
  // Row i of the window of output line y starts at `sources[y * kSize + i]`.
  const int8_t* const* sources;
  int64_t source_width;
  int64_t source_stride;
  int64_t left;  // The first column that is read.
  int64_t dilation;
  uint8_t padding;
};

// One column of the window, in vectors of bytes with the input bias added.
template <int kSize>
struct Column {
  Ints rows[kSize];
};

// Each calls `function(words, line)` for the words of a column. `line` is that of the weight in the
// window's first column, and the next column's is kLinesAcross further on.
struct DepthwiseColumns {
  static constexpr int kLinesAcross = 1;
  static constexpr int lines(int size) { return ceil_div(size, 4) * size; }

  template <int kSize, class Function>
  RUSHLIGHT_INLINE static void for_each_word(const Column<kSize>& column,
                                             const Function& function) {
    RUSHLIGHT_UNROLL
    for (int top = 0; top < kSize; top += 4) {
      // Rows below the window have zero weights, so anything will do for them.
      const auto pair = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
        if (i >= kSize) i = top;
        return zip_bytes(for_zipping(column.rows[i]),
                         for_zipping(column.rows[std::min(i + 1, kSize - 1)]));
      };
      function(zip_pairs(pair(top), pair(top + 2)), top / 4 * kSize);
    }
  }
};

template <int kWidth>
struct GroupColumns {
  static constexpr int kLinesAcross = kWidth / 4;
  static constexpr int lines(int size) { return size * size * kLinesAcross; }

  template <int kSize, class Function>
  RUSHLIGHT_INLINE static void for_each_word(const Column<kSize>& column,
                                             const Function& function) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSize; ++i) {
      function(spread_words<kWidth, 0>(column.rows[i]), i * kSize * kLinesAcross);
      if constexpr (kWidth == 8)
        function(spread_words<kWidth, 1>(column.rows[i]), i * kSize * kLinesAcross + 1);
    }
  }
};

// A vector of bytes holds kVectors vectors of channels, from each of 4 / kVectors lines.
template <class Columns, int kSize, int kStride, int kVectors>
struct SlidingTile {
  static constexpr int kLines = 4 / kVectors;
  // The outputs that have started and not ended. The first is the youngest.
  static constexpr int kPending = (kSize - 1) / kStride + 1;

  static constexpr int kWeights = Columns::lines(kSize) * kVectors;
  static constexpr bool kHoldsWeights = kWeights + 4 * kPending <= 24;

  RUSHLIGHT_INLINE static Column<kSize> read(const Block& block, const int8_t* const* sources,
                                             int64_t x, int64_t offset, uint64_t mask) {
    Column<kSize> column;
    if (static_cast<uint64_t>(x) >= static_cast<uint64_t>(block.source_width)) [[unlikely]] {
      RUSHLIGHT_UNROLL
      for (Ints& row : column.rows) row = splat_bytes(block.padding ^ RequantizingDots::kInputBias);
      return column;
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSize; ++i) {
      __m512i bytes = _mm512_maskz_loadu_epi8(mask, sources[i] + offset);
      RUSHLIGHT_UNROLL
      for (int line = 1; line < kLines; ++line) {
        const int shift = line * kVectors * kLanes;
        const uintptr_t from = reinterpret_cast<uintptr_t>(sources[line * kSize + i]) + offset;
        // NOLINTNEXTLINE(*-int-to-ptr): the lanes before the pixel are masked.
        bytes = _mm512_mask_loadu_epi8(bytes, mask << shift, reinterpret_cast<void*>(from - shift));
      }
      column.rows[i] = reinterpret_cast<Ints>(bytes) ^ splat_bytes(RequantizingDots::kInputBias);
    }
    return column;
  }

  static void run(const Block& shared) {
    const Block block = shared;  // A local copy cannot alias the stores.
    // A strip of three vectors has no fourth panel, so it reads its third again.
    constexpr int kPanelLines = Columns::lines(kSize);
    const int8_t* const last_panels =
        block.weights -
        (kVectors == 4 && block.columns <= 3 * kLanes ? kPanelLines * kVectorBytes : 0);
    constexpr int kHeld = kHoldsWeights ? kWeights : 1;
    Ints weights[kHeld];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kHeld; ++i)
      weights[i] =
          load_ints((i < 3 * kPanelLines ? block.weights : last_panels) + i * kVectorBytes);
    const uint64_t mask = ~uint64_t{0} >> (64 - block.columns);
    const int64_t dilation = block.dilation;
    const int64_t line_sums = block.width * kVectors * kLanes;
    for (int64_t y = 0; y < block.height; y += kLines) {
      const int8_t* const* sources = block.sources + y * kSize;
      // Outputs that are a dilation apart share their columns.
      for (int64_t first = 0; first < std::min(dilation, block.width); ++first) {
        int32_t* sums = block.sums + y * line_sums + first * kVectors * kLanes;
        int64_t x = block.left + first;
        int64_t offset = x * block.source_stride + block.channel;
        Ints acc[kPending][4] = {};
        for (int64_t done = first - (kPending - 1) * dilation; done < block.width;
             done += dilation) {
          RUSHLIGHT_UNROLL
          for (int i = 0; i < 4; ++i) {
            RUSHLIGHT_UNROLL
            for (int age = kPending - 1; age > 0; --age) acc[age][i] = acc[age - 1][i];
            acc[0][i] = Ints{};
          }
          RUSHLIGHT_UNROLL
          for (int phase = 0; phase < kStride; ++phase) {
            const int8_t* const panels[] = {opaque(block.weights), opaque(last_panels)};
            const auto add = [&](const Quads& words, int line) RUSHLIGHT_INLINE_LAMBDA {
              const int count = 4 * ceil_div(kSize - phase, kStride);
              RUSHLIGHT_UNROLL
              for (int n = 0; n < count; ++n) {
                const int age = n / 4, i = n % 4;
                const int at = i % kVectors * kPanelLines + line +
                               (phase + age * kStride) * Columns::kLinesAcross;
                if constexpr (kHoldsWeights) {
                  Vnni::dot(acc[age][i], words.parts[i], weights[at]);
                } else {
                  Vnni::dot(acc[age][i], words.parts[i],
                            panels[i % kVectors / 3] + at * kVectorBytes);
                }
              }
            };
            Columns::for_each_word(read(block, sources, x, offset, mask), add);
            x += dilation;
            offset += dilation * block.source_stride;
          }
          if (done < first) continue;
          RUSHLIGHT_UNROLL
          for (int i = 0; i < 4; ++i)
            store_ints(acc[kPending - 1][i],
                       sums + i / kVectors * line_sums + i % kVectors * kLanes);
          sums += dilation * kVectors * kLanes;
        }
      }
    }
  }
};

// For strips of one, two and four vectors.
using Tiles = std::array<void (*)(const Block&), 3>;

template <class Columns, int kSize, int kStride>
constexpr Tiles kTiles = {SlidingTile<Columns, kSize, kStride, 1>::run,
                          SlidingTile<Columns, kSize, kStride, 2>::run,
                          SlidingTile<Columns, kSize, kStride, 4>::run};

const Tiles* tiles_for(const Op::Layer& op) {
  const Op::Window& window = op.window;
  const int64_t stride = window.strides[1];
  if (window.sizes[0] != window.sizes[1] || stride > 2 || (stride == 2 && window.dilations[1] > 1))
    return nullptr;
  const auto by_stride = [&]<class Columns, int kSize>() {
    return stride == 1 ? &kTiles<Columns, kSize, 1> : &kTiles<Columns, kSize, 2>;
  };
  const int64_t width = op.weight.sizes[1];
  if (window.sizes[0] == 5 && width == 1) return by_stride.operator()<DepthwiseColumns, 5>();
  if (window.sizes[0] != 3) return nullptr;
  if (width == 1) return by_stride.operator()<DepthwiseColumns, 3>();
  return width == 4 ? by_stride.operator()<GroupColumns<4>, 3>()
                    : by_stride.operator()<GroupColumns<8>, 3>();
}

class SlidingConv final : public ChannelwiseStep {
 public:
  SlidingConv(const Op::Layer& op, const Requantizer& requantizer, const Tiles& tiles,
              Planner& planner)
      : ChannelwiseStep(op, requantizer),
        tiles_(tiles),
        line_bytes_(line_bytes_of(op.x)),
        padding_(planner.scratch.add<int8_t>(line_bytes_)) {
    if (is_depthwise()) words_ = DepthwiseWords(op.weight, WordAxis::kDown, planner.scratch);
    // A block has four lines or more, since a tile of one vector takes that many at once.
    const int64_t width = split_at_most(op.out.sizes[3], kBlockSums / kIntegerStrip).largest();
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
    const int8_t* sources[kMaxBlockLines * kMaxSize];
    const int8_t** source = sources;
    for (int64_t line = 0; line < round_up<int64_t>(block.height, 4); ++line) {
      for (int64_t i = 0; i < window.sizes[0]; ++i)
        *source++ =
            line_or(padding_.in(scratch), x, block.batch, window.source(0, block.y + line, i));
    }
    const int8_t* weights = is_depthwise()
                                ? words_.strip(channel, scratch)
                                : op_.weight.as<int8_t>() + channel_offset(op_.weight, channel);
    const int64_t kind = std::min<int64_t>((columns - 1) / kLanes, 2);
    const int64_t stride = kLanes << kind, tile_lines = 4 >> kind;
    const int64_t at_once = kBlockSums / (tile_lines * block.width * stride) * tile_lines;
    StripParams strip;
    requantizer_.prepare_for_image(strip, channel, columns, block.batch,
                                   RequantizingDots::kInputBias);
    int32_t* const sums = sums_.in(scratch);
    for (int64_t y = 0; y < block.height; y += at_once) {
      const PixelBlock part = {block.batch, block.y + y, block.x,
                               std::min(at_once, block.height - y), block.width};
      tiles_[kind]({part.height, part.width, channel, columns, sums, weights,
                    sources + y * window.sizes[0], x.sizes[3], x.strides[3],
                    window.source(1, block.x, 0), window.dilations[1],
                    static_cast<uint8_t>(padding)});
      for_each_run(part, channel, [&](const OutputBlock& out, int64_t line, int64_t rows) {
        requantizer_.write(
            strip, {.rows = rows, .sums = sums + line * block.width * stride, .stride = stride},
            out, scratch);
      });
    }
  }

  const Tiles& tiles_;
  int64_t line_bytes_;
  ScratchLayout::Part<int8_t> padding_;  // A line of zero points.
  ScratchLayout::Part<int32_t> sums_;
  DepthwiseWords words_;
};

}  // namespace

Step* plan_sliding_conv(const Op::Layer& op, const Requantizer& requantizer, Planner& planner) {
  const Tiles* tiles = tiles_for(op);
  if (!planner.has(kVnni) || tiles == nullptr || !has_plain_lines(op.x)) return nullptr;
  return &planner.make<SlidingConv>(op, requantizer, *tiles, planner);
}
#else
Step* plan_sliding_conv(const Op::Layer& /*op*/, const Requantizer& /*requantizer*/,
                        Planner& /*planner*/) {
  return nullptr;
}
#endif
RUSHLIGHT_END_ISA
