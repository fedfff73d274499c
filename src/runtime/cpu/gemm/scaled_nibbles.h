// The ways to multiply by a weight in kScaledNibblePanels. All give the exact integer sums.
#pragma once

#include "runtime/cpu/gemm/integer_dots.h"

RUSHLIGHT_BEGIN_ISA

/// Calls `function(first line of the group, its multipliers as int32s)` for each group of some
/// adjacent vectors of a panel.
template <int kVectors>
RUSHLIGHT_INLINE void for_each_scaled_group(const int8_t* lanes, int64_t groups,
                                            const auto& function) {
  constexpr int64_t kLineBytes = NibbleLines::kLineBytes;
  Ints bytes[kVectors] = {};
  for (int64_t group = 0; group < groups; ++group, lanes += kScaledGroupLines * kLineBytes) {
    if (group % kScaledBlockGroups == 0) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) bytes[v] = load_ints(lanes + v * kVectorBytes);
      lanes += kLineBytes;
    }
    Ints multipliers[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      multipliers[v] = reinterpret_cast<Ints>(reinterpret_cast<SignedInts>(bytes[v] << 24) >> 24);
      bytes[v] >>= 8;
    }
    function(lanes, multipliers);
  }
}

inline constexpr int64_t kScaledBlockBytes =
    multiplier_line(kScaledBlockGroups * kScaledGroup) * NibbleLines::kLineBytes;

/// Prefetches the same group of the next block. Nearer and farther were both slower.
RUSHLIGHT_INLINE void fetch_after_group(const int8_t* lanes) {
  RUSHLIGHT_UNROLL
  for (int64_t line = 0; line <= kScaledGroupLines; ++line)
    prefetch(reinterpret_cast<uintptr_t>(lanes) + kScaledBlockBytes + line * kAlignment);
}

/// Tiles that unpack the nibbles in registers. They take a block from each of the GEMM's streams in
/// turn. A span is a group.
template <class Dots>
struct StreamingTiles {
  static constexpr int kVectors = std::min(kVectorsPerPanel, Dots::kVectors);
  static constexpr int kTallest = kHasFewTiles ? 1 : 4;

  /// `lanes` is in a block that starts with group `first`.
  template <int kRows>
  RUSHLIGHT_INLINE static void add_block(const IntegerGemm& gemm, const int8_t* lanes,
                                         int64_t first, int64_t row, int32_t* sums) {
    using Tile = IntegerTile<Dots, kRows, kVectors>;
    typename Tile::Rows x;
    Tile::find_rows(gemm, row, first * kScaledGroup, x);
    const int32_t* offsets = gemm.offsets + first * gemm.offset_stride + row;
    int64_t start = 0;
    const auto add = [&](const int8_t* lines, const Ints* multipliers) RUSHLIGHT_INLINE_LAMBDA {
      fetch_after_group(lines);
      Tile tile;
      tile.for_each_acc([&](auto& sum, int i, int /*v*/) RUSHLIGHT_INLINE_LAMBDA {
        sum = Dots::start(splat_word(offsets + i));
      });
      RUSHLIGHT_UNROLL
      for (int line = 0; line < kScaledGroupLines; ++line)
        tile.template add_line<false>(x, start + line * Dots::kDepth, gemm,
                                      lines + line * Dots::kLineBytes);
      tile.for_each_acc([&](const auto& sum, int i, int v) RUSHLIGHT_INLINE_LAMBDA {
        int32_t* total = sums + i * kStreamedRow + v * kLanes;
        store_ints(load_ints(total) + Dots::total(sum) * multipliers[v], total);
      });
      start += kScaledGroup;
      offsets += gemm.offset_stride;
    };
    for_each_scaled_group<kVectors>(lanes,
                                    std::min<int64_t>(kScaledBlockGroups, gemm.spans - first), add);
  }

  /// For one panel of each stream.
  template <int kRows>
  [[gnu::noinline]] static void run(const IntegerGemm& shared, int64_t rows, int64_t panel) {
    const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
    const int8_t* block = gemm.rhs + panel * gemm.panel_stride;
    for (int64_t first = 0; first * kScaledGroupLines < gemm.lines;
         first += kScaledBlockGroups, block += kScaledBlockBytes) {
      int32_t* sums = gemm.sums + panel * kPanelWidth;
      for (int64_t at = 0; panel + at < gemm.panels_left;
           at += gemm.stream_panels, sums += kStreamedStrip) {
        for (int64_t vector = 0; vector < kVectorsPerPanel; vector += kVectors) {
          for (int64_t row = 0; row < (kRows < kTallest ? 1 : rows); row += kRows) {
            add_block<kRows>(gemm, block + at * gemm.panel_stride + vector * kVectorBytes, first,
                             row, sums + row * kStreamedRow + vector * kLanes);
          }
        }
      }
    }
  }

  static void multiply(const IntegerGemm& gemm, int64_t rows, int64_t vectors) {
    constexpr int kForTwo = std::min(2, kTallest);
    const auto tiles = rows == 1 ? run<1> : rows == 2 ? run<kForTwo> : run<kTallest>;
    for (int64_t panel = 0; panel * kVectorsPerPanel < vectors; ++panel) tiles(gemm, rows, panel);
  }
};

/// Writes a strip as int8 in kDotPanels, once for many rows.
inline void unpack_strip(IntegerGemm& gemm, int64_t vectors, int8_t* to) {
  using Bytes [[gnu::vector_size(kVectorBytes)]] = uint8_t;
  constexpr int64_t kLineBytes = ByteLines::kLineBytes;
  const int8_t* const panels = std::exchange(gemm.rhs, to);
  const int64_t panel_stride = std::exchange(gemm.panel_stride, kLineBytes * gemm.lines);
  const int64_t groups = gemm.lines * ByteLines::kDepth / kScaledGroup;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    int8_t* line = to + vector_offset(vector, gemm.panel_stride, 4);
    const auto unpack = [&](const int8_t* lanes, const Ints* multiplier) RUSHLIGHT_INLINE_LAMBDA {
      fetch_after_group(lanes);
      // A nibble times a multiplier's magnitude fits its byte, so one product serves two bytes.
      const Ints sign = reinterpret_cast<Ints>(reinterpret_cast<SignedInts>(*multiplier) >> 31);
      const Ints size = (*multiplier ^ sign) - sign;
      const auto factor = reinterpret_cast<UnsignedShorts>(size | size << 16);
      // -(n - 8) is (15 - n) - 7.
      const auto bias = reinterpret_cast<Bytes>(
          reinterpret_cast<UnsignedShorts>(splat_bytes(kNibbleBias) ^ (sign & splat_bytes(15))) *
          factor);
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kScaledGroupLines; ++i) {
        const auto [low, high] = nibbles(load_ints(lanes + i * kLineBytes) ^ sign);
        for (const Ints half : {low, high}) {
          const auto product = reinterpret_cast<UnsignedShorts>(half) * factor;
          store_ints(reinterpret_cast<Ints>(reinterpret_cast<Bytes>(product) - bias), line);
          line += kLineBytes;
        }
      }
    };
    for_each_scaled_group<1>(panels + vector_offset(vector, panel_stride, 4), groups, unpack);
  }
}

RUSHLIGHT_END_ISA
