// The Columns of sliding_tiles.h for AVX2, which multiplies pairs of int16s.
#pragma once

#include "runtime/cpu/conv/sliding_tiles.h"
#include "runtime/cpu/simd/interleave.h"

RUSHLIGHT_BEGIN_ISA

/// For groups of kWidth channels. Its lines share each load of the weight, whose words it widens
/// into their even bytes, in line 2i, and their odd ones.
template <class Pairs, int kWidth, int kWindow>
class PairColumns {
 public:
  static constexpr int kSize = kWindow, kVectors = 1, kLines = 2;
  static constexpr int kLinesAcross = 2 * ceil_div(kWidth, 4);
  using Words = std::array<Shorts, kLines>;

  RUSHLIGHT_INLINE explicit PairColumns(const SlidingBlock& block) {
    std::fill_n(padding_, kLines * kSize, block.padding);
    for (int line = 0; line < kPanelLines; ++line) {
      const auto [even, odd] = ShortDots::weights(block.weights + line * ShortDots::kLineBytes);
      weights_[2 * line] = even;
      weights_[2 * line + 1] = odd;
    }
  }

  template <class Function>
  RUSHLIGHT_INLINE void for_each_word(const int8_t* const* sources, int64_t offset, bool is_inside,
                                      const Function& function) const {
    if (!is_inside) {
      sources = padding_;
      offset = 0;
    }
    // `widen(read)` gives a line's words, where `read(i)` is the channels in row i of its window.
    const auto take = [&](int line, const auto& widen) RUSHLIGHT_INLINE_LAMBDA {
      Words words;
      RUSHLIGHT_UNROLL
      for (int y = 0; y < kLines; ++y) {
        words[y] = reinterpret_cast<Shorts>(widen([&](int i) RUSHLIGHT_INLINE_LAMBDA {
          return _mm_loadu_si64(sources[y * kSize + i] + offset);
        }));
      }
      function(words, line);
    };
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSize; ++i) {
      if constexpr (kWidth == 1) {
        if (i % 4 >= 2) continue;  // It goes with the row two above it.
        take(i / 4 * 2 * kSize + i % 4, [i](const auto& read) RUSHLIGHT_INLINE_LAMBDA {
          // Rows below the window have zero weights, so anything will do for them.
          if (i + 2 >= kSize) return _mm256_cvtepi8_epi32(read(i));
          return _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(read(i), read(i + 2)));
        });
      } else {
        RUSHLIGHT_UNROLL
        for (int pair = 0; pair < kLinesAcross; ++pair) {
          take(i * kSize * kLinesAcross + pair, [=](const auto& read) RUSHLIGHT_INLINE_LAMBDA {
            return _mm256_shuffle_epi8(_mm256_broadcastq_epi64(read(i)), in_high_bytes(pair));
          });
        }
      }
    }
  }

  RUSHLIGHT_INLINE void add(Ints (&sums)[kLines], const Words& words, int line) const {
    RUSHLIGHT_UNROLL
    for (int y = 0; y < kLines; ++y) Pairs::add(sums[y], words[y], weights_[line]);
  }

  RUSHLIGHT_INLINE static Ints total(Ints sum) {
    return kWidth == 1 ? sum : reinterpret_cast<Ints>(reinterpret_cast<SignedInts>(sum) >> 8);
  }

 private:
  static constexpr int kPanelLines = sliding_lines(kSize, kWidth);

  // The shuffle that gives each lane a pair of its group's inputs, times 256. That keeps their
  // signs, and a window's sum has room for it.
  RUSHLIGHT_INLINE static __m256i in_high_bytes(int pair) {
    const auto of_group = [pair](int first) {
      const int byte = first + pair / 2 * 4 + pair % 2;
      return (byte + 2) << 24 | byte << 8 | 0x0080'0080;
    };
    const int low = of_group(0), high = of_group(4 / kWidth * kWidth);
    return _mm256_setr_epi32(low, low, low, low, high, high, high, high);
  }

  const int8_t* padding_[kLines * kSize];
  Shorts weights_[2 * kPanelLines];
};

/// What `slide_strip` adds to each input, and how many lines it may take at once.
inline constexpr uint8_t kSlidingBias = 0;
inline int64_t sliding_lines_at_once(int64_t /*columns*/) { return 2; }
/// With dot products of bytes, groups are faster as a lanewise GEMM.
inline bool can_slide(const Op::Layer& op, const Planner& planner) {
  return op.x.sizes[1] % kLanes == 0 && (op.weight.sizes[1] == 1 || !planner.has(kVnni));
}

template <int kWidth, int kSize, int kStride>
void slide_strip(const SlidingBlock& strip) {
  SlidingBlock block = strip;
  for (int64_t v = 0; v * kLanes < strip.columns; ++v, block.channel += kLanes) {
    block.sums = strip.sums + v * kLanes;
    block.weights =
        strip.weights + vector_offset(v, sliding_lines(kSize, kWidth) * ShortDots::kLineBytes, 4);
    if constexpr (kWidth == 1) {
      if (strip.has_vnni) {
        slide<PairColumns<VnniPairs, kWidth, kSize>, kStride>(block);
        continue;
      }
    }
    slide<PairColumns<PlainPairs, kWidth, kSize>, kStride>(block);
  }
}

RUSHLIGHT_END_ISA
