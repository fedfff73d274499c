// The register tiles of a product of int8 rows and a quantized weight.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/cpu/gemm/dots.h"
#include "runtime/cpu/gemm/integer_gemm.h"

RUSHLIGHT_BEGIN_DOT_ISA

/// Packed rows times a strip of the weight.
struct Tiles {
  const int8_t* lhs;
  int64_t pitch;  ///< From row to row.
  int64_t plane;
  int64_t depth;
  /// A row is cut into spans, each of which is summed in registers and has an offset to start from.
  int64_t spans;
  int64_t span_depth;
  const int32_t* offsets;
  int64_t offset_pitch;  ///< From span to span.

  const int8_t* rhs;
  int64_t panel_stride;
  const int32_t* column_offsets;  ///< For PairedDots.
  const std::byte* scales;        ///< Null if there is one group.
  int64_t scale_size;
  int64_t scale_panel_stride;  ///< In bytes.
  int64_t spans_per_group;

  int32_t* sums;  ///< With several spans, or with scales, these start as zeros.
  Lookahead* ahead;
};

/// Where a vector of lanes lies from the first of its tile, in panels whose lanes are `size` apart.
RUSHLIGHT_INLINE int64_t vector_offset(uint64_t vector, int64_t panel_stride, int64_t size) {
  return vector / kVectorsPerPanel * panel_stride + vector % kVectorsPerPanel * kLanes * size;
}

template <class Dots, int kRows, int kVectors>
struct IntegerTile {
  typename Dots::Sum sums[kRows][kVectors];

  template <class Function>
  RUSHLIGHT_INLINE void for_each_sum(const Function& function) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      function(sums[i / kVectors][i % kVectors], i / kVectors, i % kVectors);
  }

  RUSHLIGHT_INLINE void add_line(const int8_t* x, const Tiles& tiles, const int8_t* rhs) {
    decltype(Dots::weights(rhs)) weights[kVectors];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const auto inputs = Dots::inputs(x + row * tiles.pitch, tiles.plane);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (row == 0) weights[v] = Dots::weights(rhs + vector_offset(v, tiles.panel_stride, 4));
        Dots::add(sums[row][v], weights[v], inputs);
      }
    }
  }

#if defined(RUSHLIGHT_ISA_NEON) && defined(RUSHLIGHT_WITH_DOT)
  // One load brings a row's inputs to four lines, and the multiplication picks its lane.
  template <int... kLine>
  RUSHLIGHT_INLINE void add_lines(const int8_t* x, int64_t pitch, const int8_t* rhs) {
    Ints inputs[kRows];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) inputs[row] = load_ints(x + row * pitch);
    const auto add = [&]<int kLane>() RUSHLIGHT_INLINE_LAMBDA {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Ints weights = load_ints(rhs + kLane * Dots::kLineBytes + v * kVectorBytes);
        RUSHLIGHT_UNROLL
        for (int row = 0; row < kRows; ++row)
          Quads::dot_by_lane<kLane>(sums[row][v], weights, inputs[row]);
      }
    };
    (add.template operator()<kLine>(), ...);
  }
#endif

  // Tall tiles share the fetching of the next strip. Very short ones are alone in theirs, and wait
  // for memory unless they fetch a line of it for each that they use.
  RUSHLIGHT_INLINE static void fetch(const Tiles& tiles, const int8_t* rhs, uintptr_t upcoming) {
    if (kRows > 2 || Dots::kIsPaired) return prefetch(upcoming);
    constexpr int64_t kPanels = kIntegerStrip / kPanelWidth;
    const auto line = reinterpret_cast<uintptr_t>(rhs);
    const auto first = reinterpret_cast<uintptr_t>(tiles.rhs);
    RUSHLIGHT_UNROLL
    for (int panel = 0; panel * kVectorsPerPanel < kVectors; ++panel) {
      // Memory is fastest in the order of its addresses, which a tile as wide as its strip can
      // keep.
      const uintptr_t place = kVectors * kLanes == kIntegerStrip
                                  ? first + (line - first) * kPanels + panel * Dots::kLineBytes
                                  : line + panel * tiles.panel_stride;
      prefetch(place + kPanels * tiles.panel_stride);
      __builtin_prefetch(rhs + panel * tiles.panel_stride + 4 * Dots::kLineBytes);
    }
  }

  RUSHLIGHT_INLINE void add_span(const Tiles& tiles, const int8_t* x, const int8_t* end,
                                 const int8_t* rhs, uintptr_t upcoming, int64_t step) {
#if defined(RUSHLIGHT_ISA_NEON) && defined(RUSHLIGHT_WITH_DOT)
    for (; Dots::kDepth == 4 && end - x >= 16; x += 16, rhs += 4 * Dots::kLineBytes) {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < (kRows > 2 ? 1 : 4); ++i)
        fetch(tiles, rhs + i * Dots::kLineBytes, upcoming);
      upcoming += 4 * step;
      add_lines<0, 1, 2, 3>(x, tiles.pitch, rhs);
    }
#endif
    for (; x < end; x += Dots::kDepth, rhs += Dots::kLineBytes, upcoming += step) {
      fetch(tiles, rhs, upcoming);
      add_line(x, tiles, rhs);
    }
  }

  RUSHLIGHT_INLINE void flush(const Tiles& tiles, const std::byte* scales, int32_t* out) {
    const auto place = [&](int row, int v) RUSHLIGHT_INLINE_LAMBDA {
      return out + row * kIntegerStrip + v * kLanes;
    };
    if (!Dots::kIsPaired && scales != nullptr) {
      Vec factors[kVectors];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const void* at = scales + vector_offset(v, tiles.scale_panel_stride, tiles.scale_size);
        if (kRows <= 2 && v % kVectorsPerPanel == 0) {
          prefetch(reinterpret_cast<uintptr_t>(at) +
                   kIntegerStrip / kPanelWidth * tiles.scale_panel_stride);
        }
        factors[v] = tiles.scale_size == 2 ? load_f16(static_cast<const uint16_t*>(at))
                                           : as_floats(load_ints(at));
      }
      for_each_sum([&](const auto& sum, int row, int v) RUSHLIGHT_INLINE_LAMBDA {
        const Vec before = as_floats(load_ints(place(row, v)));
        store_ints(as_ints(mul_add(to_floats(Dots::total(sum)), factors[v], before)),
                   place(row, v));
      });
      return;
    }
    for_each_sum([&](const auto& sum, int row, int v) RUSHLIGHT_INLINE_LAMBDA {
      Ints total = Dots::total(sum);
      if (Dots::kMaxLines < kMaxIntegerDepth && tiles.spans > 1) total += load_ints(place(row, v));
      store_ints(total, place(row, v));
    });
  }
};

/// The tiles from `row` up to `end_row`, whose first column is that of `vector`.
template <class Dots, int kRows, int kVectors>
void multiply_tiles(const Tiles& shared, int64_t row, int64_t end_row, int64_t vector) {
  const Tiles tiles = shared;  // No store can change a copy.
  const int64_t spans = Dots::kIsPaired ? 1 : tiles.spans;
  const int64_t span_lines = tiles.span_depth / Dots::kDepth;
  uintptr_t upcoming = tiles.ahead->next;
  int64_t step = std::min<int64_t>(tiles.ahead->step * kVectors, ByteLines::kLineBytes);

  for (; row < end_row; row += kRows) {
    if (upcoming >= tiles.ahead->end) step = 0;
    const int8_t* const lhs = tiles.lhs + row * tiles.pitch;
    const int8_t* const rhs = tiles.rhs + vector_offset(vector, tiles.panel_stride, 4);
    const std::byte* scales = tiles.scales;
    if (scales != nullptr) {
      scales += vector_offset(vector, tiles.scale_panel_stride, tiles.scale_size);
    }
    for (int64_t span = 0, to_next_group = tiles.spans_per_group; span < spans; ++span) {
      IntegerTile<Dots, kRows, kVectors> tile;
      const int32_t* offsets = tiles.offsets + span * tiles.offset_pitch + row;
      tile.for_each_sum([&](auto& sum, int i, [[maybe_unused]] int v) RUSHLIGHT_INLINE_LAMBDA {
        sum = Dots::start(Dots::kHasOffsets ? splat_word(offsets + i) : Ints{});
        if constexpr (Dots::kIsPaired)
          sum += load_ints(tiles.column_offsets + (vector + v) * kLanes);
      });
      const int64_t begin = span * tiles.span_depth;
      tile.add_span(tiles, lhs + begin, lhs + std::min(begin + tiles.span_depth, tiles.depth),
                    rhs + span * span_lines * Dots::kLineBytes, upcoming, step);
      upcoming += span_lines * step;
      tile.flush(tiles, scales, tiles.sums + row * kIntegerStrip + vector * kLanes);
      if (--to_next_group == 0 && scales != nullptr) {
        to_next_group = tiles.spans_per_group;
        scales += kPanelWidth * tiles.scale_size;
      }
    }
  }
  tiles.ahead->next = upcoming;
}

using TileFunction = void (*)(const Tiles&, int64_t row, int64_t end_row, int64_t vector);

/// Indexed by the number of rows, less one.
template <class Dots, int kVectors>
inline constexpr auto kTilesOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<TileFunction, Dots::kRows>{multiply_tiles<Dots, kRow + 1, kVectors>...};
}(std::make_integer_sequence<int, Dots::kRows>());

/// Indexed by the number of vectors, less one.
template <class Dots>
inline constexpr auto kIntegerTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{kTilesOfWidth<Dots, kVector + 1>...};
}(std::make_integer_sequence<int, Dots::kVectors>());

template <class Dots>
void multiply_strip(const Tiles& tiles, int64_t rows, int64_t vectors) {
  constexpr int kStripVectors = kIntegerStrip / kLanes;
  if (rows == 1 && vectors == kStripVectors)
    return multiply_tiles<Dots, 1, kStripVectors>(tiles, 0, 1, 0);
  // Tiles differ by one row at most, so that none is too short to run at full speed.
  const int64_t count = ceil_div(rows, Dots::kRows);
  const int64_t height = rows / count;
  const int64_t tall_rows = rows % count * (height + 1);
  for (int64_t vector = 0; vector < vectors; vector += Dots::kVectors) {
    const auto& by_height =
        kIntegerTiles<Dots>[std::min<int64_t>(vectors - vector, Dots::kVectors) - 1];
    if (tall_rows > 0) by_height[height](tiles, 0, tall_rows, vector);
    by_height[height - 1](tiles, tall_rows, rows, vector);
  }
}

RUSHLIGHT_END_ISA
