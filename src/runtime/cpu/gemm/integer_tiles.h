// The register tiles of a GEMM of int8 rows and a quantized weight. They are generic over `Dots`,
// which multiplies a vector of the weight's lanes by one row's inputs, exactly for all inputs:
//
//   kRows, kVectors    the shape of its tile
//   kDepth             how many inputs a line of the weight takes
//   kLineBytes         from one line of a panel to the next
//   kMaxLines          how many a Sum can take
//   weights(lanes)     the lanes, ready for any number of rows
//   inputs(x, plane)   the row's packed inputs to a line
//   Sum, add, total    an accumulator, one line's products added to it, and its int32s
//   start(words)       a Sum, from zeros unless kHasOffsets
//   word_for(offset)   with kHasOffsets, the word from which each lane starts
//   kIsPaired          whether a Sum also starts from an offset for its column
//   kInputBias, kPlanes   how rows are packed for it: see IntegerMicroKernel
//   kPicksLanes        whether it also has dot_by_lane<i>(sum, a, b), with lane i of b throughout
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "format/quantization.h"
#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

/// NC, the width of a strip, which is also the row stride of its accumulators.
inline constexpr int64_t kIntegerStrip = 4 * kLanes;

/// How far a strip's tiles have got in prefetching the next strip.
struct PrefetchCursor {
  uintptr_t next;
  uintptr_t end;
  int64_t step;  ///< For each vector of weights that a tile uses.
};

/// Packed rows times a strip of the weight.
struct IntegerGemm {
  int8_t* lhs;
  int64_t lhs_stride;  ///< From row to row.
  int64_t plane;
  int64_t depth;
  /// A row is cut into spans, each of which is summed in registers and has an offset to start from.
  int64_t spans;
  int64_t span_depth;
  int32_t* offsets;
  int64_t offset_stride;  ///< From span to span.

  const int8_t* rhs;
  int64_t panel_stride;
  int32_t* column_offsets;  ///< If kIsPaired, a sum also starts from its column's.
  const std::byte* scales;  ///< Null if there is one group.
  int64_t scale_size;
  int64_t scale_panel_stride;  ///< In bytes.
  int64_t spans_per_group;

  int32_t* sums;  ///< With several spans, or with scales, these start as zeros.
  PrefetchCursor* cursor;
};

/// The offset of a tile's `vector`th vector from its first, in panels whose lanes are `size` apart.
RUSHLIGHT_INLINE int64_t vector_offset(uint64_t vector, int64_t panel_stride, int64_t size) {
  return vector / kVectorsPerPanel * panel_stride + vector % kVectorsPerPanel * kLanes * size;
}

template <class Dots, int kRows, int kVectors>
struct IntegerTile {
  typename Dots::Sum acc[kRows][kVectors];

  template <class Function>
  RUSHLIGHT_INLINE void for_each_acc(const Function& function) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      function(acc[i / kVectors][i % kVectors], i / kVectors, i % kVectors);
  }

  RUSHLIGHT_INLINE void add_line(const int8_t* x, const IntegerGemm& gemm, const int8_t* rhs) {
    decltype(Dots::weights(rhs)) weights[kVectors];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const auto inputs = Dots::inputs(x + row * gemm.lhs_stride, gemm.plane);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (row == 0) weights[v] = Dots::weights(rhs + vector_offset(v, gemm.panel_stride, 4));
        Dots::add(acc[row][v], weights[v], inputs);
      }
    }
  }

  // One load brings a row's inputs to four lines, and the multiplication picks its lane.
  template <int... kLine>
  RUSHLIGHT_INLINE void add_lines(const int8_t* x, int64_t lhs_stride, const int8_t* rhs) {
    Ints inputs[kRows];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) inputs[row] = load_ints(x + row * lhs_stride);
    const auto add = [&]<int kLane>() RUSHLIGHT_INLINE_LAMBDA {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Ints weights = load_ints(rhs + kLane * Dots::kLineBytes + v * kVectorBytes);
        RUSHLIGHT_UNROLL
        for (int row = 0; row < kRows; ++row)
          Dots::template dot_by_lane<kLane>(acc[row][v], weights, inputs[row]);
      }
    };
    (add.template operator()<kLine>(), ...);
  }

  // Tall tiles share the prefetching of the next strip. A tile of one or two rows is its strip's
  // only one, and would wait for memory unless it prefetched a cache line for each that it reads.
  RUSHLIGHT_INLINE static void fetch(const IntegerGemm& gemm, const int8_t* rhs,
                                     uintptr_t prefetch_at) {
    if (kRows > 2 || Dots::kIsPaired) return prefetch(prefetch_at);
    constexpr int64_t kPanels = kIntegerStrip / kPanelWidth;
    const auto line = reinterpret_cast<uintptr_t>(rhs);
    const auto first = reinterpret_cast<uintptr_t>(gemm.rhs);
    RUSHLIGHT_UNROLL
    for (int panel = 0; panel * kVectorsPerPanel < kVectors; ++panel) {
      // Sequential prefetches are fastest, and a tile as wide as its strip can issue them.
      const uintptr_t place = kVectors * kLanes == kIntegerStrip
                                  ? first + (line - first) * kPanels + panel * Dots::kLineBytes
                                  : line + panel * gemm.panel_stride;
      prefetch(place + kPanels * gemm.panel_stride);
      __builtin_prefetch(rhs + panel * gemm.panel_stride + 4 * Dots::kLineBytes);
    }
  }

  RUSHLIGHT_INLINE void add_span(const IntegerGemm& gemm, const int8_t* x, const int8_t* end,
                                 const int8_t* rhs, uintptr_t prefetch_at, int64_t step) {
    if constexpr (Dots::kPicksLanes && Dots::kDepth == 4) {
      for (; end - x >= 16; x += 16, rhs += 4 * Dots::kLineBytes) {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < (kRows > 2 ? 1 : 4); ++i)
          fetch(gemm, rhs + i * Dots::kLineBytes, prefetch_at);
        prefetch_at += 4 * step;
        add_lines<0, 1, 2, 3>(x, gemm.lhs_stride, rhs);
      }
    }
    for (; x < end; x += Dots::kDepth, rhs += Dots::kLineBytes, prefetch_at += step) {
      fetch(gemm, rhs, prefetch_at);
      add_line(x, gemm, rhs);
    }
  }

  RUSHLIGHT_INLINE void flush(const IntegerGemm& gemm, const std::byte* scales, int32_t* out) {
    const auto place = [&](int row, int v) RUSHLIGHT_INLINE_LAMBDA {
      return out + row * kIntegerStrip + v * kLanes;
    };
    if (!Dots::kIsPaired && scales != nullptr) {
      Vec factors[kVectors];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const void* at = scales + vector_offset(v, gemm.scale_panel_stride, gemm.scale_size);
        if (kRows <= 2 && v % kVectorsPerPanel == 0) {
          prefetch(reinterpret_cast<uintptr_t>(at) +
                   kIntegerStrip / kPanelWidth * gemm.scale_panel_stride);
        }
        factors[v] = gemm.scale_size == 2 ? load_f16(static_cast<const uint16_t*>(at))
                                          : as_floats(load_ints(at));
      }
      for_each_acc([&](const auto& sum, int row, int v) RUSHLIGHT_INLINE_LAMBDA {
        const Vec before = as_floats(load_ints(place(row, v)));
        store_ints(as_ints(mul_add(to_floats(Dots::total(sum)), factors[v], before)),
                   place(row, v));
      });
      return;
    }
    for_each_acc([&](const auto& sum, int row, int v) RUSHLIGHT_INLINE_LAMBDA {
      Ints total = Dots::total(sum);
      if (Dots::kMaxLines < kMaxIntegerDepth && gemm.spans > 1) total += load_ints(place(row, v));
      store_ints(total, place(row, v));
    });
  }
};

/// The tiles from `row` up to `end_row`, whose first column is that of `vector`.
template <class Dots, int kRows, int kVectors>
void multiply_integer_column(const IntegerGemm& shared, int64_t row, int64_t end_row,
                             int64_t vector) {
  const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
  const int64_t spans = Dots::kIsPaired ? 1 : gemm.spans;
  const int64_t span_lines = gemm.span_depth / Dots::kDepth;
  uintptr_t prefetch_at = gemm.cursor->next;
  int64_t step = std::min<int64_t>(gemm.cursor->step * kVectors, kAlignment);

  for (; row < end_row; row += kRows) {
    if (prefetch_at >= gemm.cursor->end) step = 0;
    const int8_t* const lhs = gemm.lhs + row * gemm.lhs_stride;
    const int8_t* const rhs = gemm.rhs + vector_offset(vector, gemm.panel_stride, 4);
    const std::byte* scales = gemm.scales;
    if (scales != nullptr) {
      scales += vector_offset(vector, gemm.scale_panel_stride, gemm.scale_size);
    }
    for (int64_t span = 0, to_next_group = gemm.spans_per_group; span < spans; ++span) {
      IntegerTile<Dots, kRows, kVectors> tile;
      const int32_t* offsets = gemm.offsets + span * gemm.offset_stride + row;
      tile.for_each_acc([&](auto& sum, int i, [[maybe_unused]] int v) RUSHLIGHT_INLINE_LAMBDA {
        sum = Dots::start(Dots::kHasOffsets ? splat_word(offsets + i) : Ints{});
        if constexpr (Dots::kIsPaired)
          sum += load_ints(gemm.column_offsets + (vector + v) * kLanes);
      });
      const int64_t begin = span * gemm.span_depth;
      tile.add_span(gemm, lhs + begin, lhs + std::min(begin + gemm.span_depth, gemm.depth),
                    rhs + span * span_lines * Dots::kLineBytes, prefetch_at, step);
      prefetch_at += span_lines * step;
      tile.flush(gemm, scales, gemm.sums + row * kIntegerStrip + vector * kLanes);
      if (--to_next_group == 0 && scales != nullptr) {
        to_next_group = gemm.spans_per_group;
        scales += kPanelWidth * gemm.scale_size;
      }
    }
  }
  gemm.cursor->next = prefetch_at;
}

using TileFunction = void (*)(const IntegerGemm&, int64_t row, int64_t end_row, int64_t vector);

/// Indexed by the number of rows, less one.
template <class Dots, int kVectors>
inline constexpr auto kTilesOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<TileFunction, Dots::kRows>{
      multiply_integer_column<Dots, kRow + 1, kVectors>...};
}(std::make_integer_sequence<int, Dots::kRows>());

/// Indexed by the number of vectors, less one.
template <class Dots>
inline constexpr auto kIntegerTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{kTilesOfWidth<Dots, kVector + 1>...};
}(std::make_integer_sequence<int, Dots::kVectors>());

template <class Dots>
void multiply_integer_tiles(const IntegerGemm& gemm, int64_t rows, int64_t vectors) {
  constexpr int kStripVectors = kIntegerStrip / kLanes;
  if (rows == 1 && vectors == kStripVectors)
    return multiply_integer_column<Dots, 1, kStripVectors>(gemm, 0, 1, 0);
  // Tiles differ by one row at most, so that none is too short to run at full speed.
  const int64_t count = ceil_div(rows, Dots::kRows);
  const int64_t height = rows / count;
  const int64_t tall_rows = rows % count * (height + 1);
  for (int64_t vector = 0; vector < vectors; vector += Dots::kVectors) {
    const auto& by_height =
        kIntegerTiles<Dots>[std::min<int64_t>(vectors - vector, Dots::kVectors) - 1];
    if (tall_rows > 0) by_height[height](gemm, 0, tall_rows, vector);
    by_height[height - 1](gemm, tall_rows, rows, vector);
  }
}

RUSHLIGHT_END_ISA
