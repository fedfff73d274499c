// The Columns of sliding_tiles.h for AVX-512 VNNI, which multiplies bytes.
#pragma once

#include "runtime/cpu/conv/sliding_tiles.h"
#include "runtime/cpu/simd/interleave.h"

RUSHLIGHT_BEGIN_ISA

/// For groups of kWidth channels. A vector of bytes holds all the vectors of channels of all lines.
template <int kWidth, int kWindow, int kStride, int kVectorCount>
class ByteColumns {
 public:
  static constexpr int kSize = kWindow, kVectors = kVectorCount, kLines = 4 / kVectors;
  static constexpr int kLinesAcross = ceil_div(kWidth, 4);

  // A strip of three vectors has no fourth panel, so it reads its third again.
  RUSHLIGHT_INLINE explicit ByteColumns(const SlidingBlock& block)
      : panels_{block.weights, block.weights - (kVectors == 4 && block.columns <= 3 * kLanes
                                                    ? kPanelLines * kVectorBytes
                                                    : 0)},
        mask_(~uint64_t{0} >> (64 - block.columns)),
        padding_(*block.padding ^ kBias) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kHeld; ++i)
      held_[i] = load_ints(panels_[i / kPanelLines / 3] + i * kVectorBytes);
  }

  template <class Function>
  RUSHLIGHT_INLINE void for_each_word(const int8_t* const* sources, int64_t offset, bool is_inside,
                                      const Function& function) {
    for (const int8_t*& panel : panels_) panel = opaque(panel);
    Ints rows[kSize];
    if (is_inside) [[likely]] {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kSize; ++i) rows[i] = read(sources + i, offset);
    } else {
      RUSHLIGHT_UNROLL
      for (Ints& row : rows) row = splat_bytes(padding_);
    }
    RUSHLIGHT_UNROLL
    for (int top = 0; top < kSize; top += kWidth == 1 ? 4 : 1) {
      if constexpr (kWidth == 1) {
        // Rows below the window have zero weights, so anything will do for them.
        const auto pair = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
          if (i >= kSize) i = top;
          return zip_bytes(for_zipping(rows[i]), for_zipping(rows[std::min(i + 1, kSize - 1)]));
        };
        function(zip_pairs(pair(top), pair(top + 2)), top / 4 * kSize);
      } else {
        function(spread_words<kWidth, 0>(rows[top]), top * kSize * kLinesAcross);
        if constexpr (kWidth == 8)
          function(spread_words<kWidth, 1>(rows[top]), top * kSize * kLinesAcross + 1);
      }
    }
  }

  RUSHLIGHT_INLINE void add(Ints (&sums)[4], const Quads& words, int line) const {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int at = i % kVectors * kPanelLines + line;
      if constexpr (kHeld == kWeights) {
        Vnni::dot(sums[i], words.parts[i], held_[at]);
      } else {
        Vnni::dot(sums[i], words.parts[i], panels_[i % kVectors / 3] + at * kVectorBytes);
      }
    }
  }

  RUSHLIGHT_INLINE static Ints total(Ints sum) { return sum; }

 private:
  static constexpr uint8_t kBias = RequantizingDots::kInputBias;
  static constexpr int kPanelLines = sliding_lines(kSize, kWidth);
  static constexpr int kWeights = kPanelLines * kVectors;
  // The weights stay in registers if they fit beside the accumulators.
  static constexpr int kHeld = kWeights + 4 * ceil_div(kSize, kStride) <= 24 ? kWeights : 1;

  RUSHLIGHT_INLINE Ints read(const int8_t* const* sources, int64_t offset) const {
    __m512i bytes = _mm512_maskz_loadu_epi8(mask_, *sources + offset);
    RUSHLIGHT_UNROLL
    for (int line = 1; line < kLines; ++line) {
      const int shift = line * kVectors * kLanes;
      const uintptr_t from = reinterpret_cast<uintptr_t>(sources[line * kSize]) + offset;
      // NOLINTNEXTLINE(*-int-to-ptr): the lanes before the pixel are masked.
      bytes = _mm512_mask_loadu_epi8(bytes, mask_ << shift, reinterpret_cast<void*>(from - shift));
    }
    return reinterpret_cast<Ints>(bytes) ^ splat_bytes(kBias);
  }

  const int8_t* panels_[2];  // For the first three vectors, and for the fourth.
  uint64_t mask_;
  uint8_t padding_;
  Ints held_[kHeld];
};

/// What `slide_strip` adds to each input, and how many lines it may take at once.
inline constexpr uint8_t kSlidingBias = RequantizingDots::kInputBias;
inline int64_t sliding_lines_at_once(int64_t columns) {
  return columns <= kLanes ? 4 : columns <= 2 * kLanes ? 2 : 1;
}
inline bool can_slide(const Op::Layer& /*op*/, const Planner& planner) {
  return planner.has(kVnni);
}

template <int kWidth, int kSize, int kStride>
void slide_strip(const SlidingBlock& block) {
  const int64_t lines = sliding_lines_at_once(block.columns);
  if (lines == 4) return slide<ByteColumns<kWidth, kSize, kStride, 1>, kStride>(block);
  if (lines == 2) return slide<ByteColumns<kWidth, kSize, kStride, 2>, kStride>(block);
  slide<ByteColumns<kWidth, kSize, kStride, 4>, kStride>(block);
}

RUSHLIGHT_END_ISA
