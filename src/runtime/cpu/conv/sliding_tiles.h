// A tile that slides along lines of an int8 image, which it reads in place. Each column of the
// window is put in words once, and added to all the outputs that it feeds. The oldest of them is
// then stored. The tile is generic over `Columns`, which is made from a block, and has:
//
//   kSize              the window's
//   kVectors, kLines   how many vectors of channels it takes, from how many lines of output
//   kLinesAcross       from a line of the weight to the same one in the window's next column
//   for_each_word(sources, offset, is_inside, function)
//                      calls `function(words, line)` for the words of one column. `line` is that of
//                      the weight in the window's first column
//   add(sums, words, line)   adds the products, for each vector of each line
//   total(sum)         an accumulator's int32s
#pragma once

#include "runtime/cpu/gemm/integer_dots.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr int kMaxSlidingSize = 5;

/// Some channels of some output pixels.
struct SlidingBlock {
  int64_t height;
  int64_t width;
  int64_t channel;
  int64_t columns;
  int32_t* sums;  ///< In row-major order.
  int64_t sum_stride;
  const int8_t* weights;
  /// Row i of the window of output line y starts at `sources[y * kSize + i]`.
  const int8_t* const* sources;
  int64_t source_width;
  int64_t source_stride;
  int64_t left;  ///< The first column that is read.
  int64_t dilation;
  const int8_t* padding;  ///< A line of zero points.
  bool has_vnni;
};

template <class Columns, int kStride>
[[gnu::noinline]] void slide(const SlidingBlock& shared) {
  constexpr int kSize = Columns::kSize, kVectors = Columns::kVectors;
  constexpr int kParts = kVectors * Columns::kLines;
  // The outputs that have started and not ended. The first is the youngest.
  constexpr int kPending = (kSize - 1) / kStride + 1;
  const SlidingBlock block = shared;  // A local copy cannot alias the stores.
  Columns columns(block);
  const int64_t dilation = block.dilation;
  const int64_t line_sums = block.width * block.sum_stride;
  for (int64_t y = 0; y < block.height; y += Columns::kLines) {
    const int8_t* const* sources = block.sources + y * kSize;
    // Outputs that are a dilation apart share their columns.
    for (int64_t first = 0; first < std::min(dilation, block.width); ++first) {
      int32_t* sums = block.sums + y * line_sums + first * block.sum_stride;
      int64_t x = block.left + first;
      int64_t offset = x * block.source_stride + block.channel;
      Ints acc[kPending][kParts] = {};
      for (int64_t done = first - (kPending - 1) * dilation; done < block.width; done += dilation) {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kParts; ++i) {
          RUSHLIGHT_UNROLL
          for (int age = kPending - 1; age > 0; --age) acc[age][i] = acc[age - 1][i];
          acc[0][i] = Ints{};
        }
        RUSHLIGHT_UNROLL
        for (int phase = 0; phase < kStride; ++phase) {
          const bool is_inside =
              static_cast<uint64_t>(x) < static_cast<uint64_t>(block.source_width);
          columns.for_each_word(
              sources, offset, is_inside, [&](const auto& words, int line) RUSHLIGHT_INLINE_LAMBDA {
                RUSHLIGHT_UNROLL
                for (int age = 0; age < kPending; ++age) {
                  const int tap = phase + age * kStride;
                  if (tap < kSize) columns.add(acc[age], words, line + tap * Columns::kLinesAcross);
                }
              });
          x += dilation;
          offset += dilation * block.source_stride;
        }
        if (done < first) continue;
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kParts; ++i) {
          store_ints(Columns::total(acc[kPending - 1][i]),
                     sums + i / kVectors * line_sums + i % kVectors * kLanes);
        }
        sums += dilation * block.sum_stride;
      }
    }
  }
}

/// How many lines a panel of the weight has, for groups of `width` channels. A depthwise weight has
/// four taps of a column in each word.
constexpr int sliding_lines(int size, int width) {
  return width == 1 ? ceil_div(size, 4) * size : size * size * width / 4;
}

RUSHLIGHT_END_ISA
