// The register tiles of a GEMM of int8 rows and a quantized weight. They are generic over `Dots`,
// which multiplies a vector of the weight's lanes by one row's inputs, exactly for all inputs:
//
//   kRows, kVectors    the shape of its tile
//   kMostRows          how tall a narrower tile may be
//   kDepth             how many inputs a line of the weight takes
//   kLineBytes         from one line of a panel to the next
//   kLinesAtOnce       how many lines `weights` and `inputs` take. Their inputs are adjacent
//   kMaxLines          how many a Sum can take
//   weights(lanes)     the lanes, ready for any number of rows
//   inputs<read>(x, second)   the row's inputs to a line in each plane, through `read`
//   Sum, add, total    an accumulator, one line's products added to it, and its int32s
//   start(words)       a Sum, from zeros unless kHasOffsets
//   word_for(offset)   with kHasOffsets, the word from which each lane starts
//   kIsPaired          whether a Sum also starts from an offset for its column
//   kInputBias, kPlanes   how rows are packed for it: see IntegerMicroKernel
//   kPicksLanes        whether it also has dot_by_lane<i>(sum, a, b), with lane i of b throughout
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "format/quantization.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// NC, the width of a strip, which is also the row stride of its accumulators.
inline constexpr int64_t kIntegerStrip = 4 * kLanes;

/// One core reads memory a third faster from a few places that are far apart than from one. So a
/// GEMM with few rows may cut its columns into streams, and multiply a strip of each at once.
inline constexpr int64_t kStreams = 4;
inline constexpr int64_t kStreamedStrip = 128;
/// The row stride of their accumulators, in which each stream has room for a strip.
inline constexpr int64_t kStreamedRow = kStreams * kStreamedStrip;
inline constexpr int64_t kStreamedRows = 16;

/// How far a strip's tiles have got in prefetching the next strip.
struct PrefetchCursor {
  uintptr_t next;
  uintptr_t end;
  int64_t step;  ///< For each vector of weights that a tile uses.
};

/// No tile has more rows. One that overhangs the last row still reads what lies beyond it.
inline constexpr int kMaxIntegerTileRows = 8;

/// Inputs that are known to be zeros as they are packed, such as the padding above and below an
/// image: the first `lines` lines of the rows before `top`, and the last of those from `bottom` on.
struct ZeroLines {
  int64_t lines = 0;
  int64_t top = 0;
  int64_t bottom = 0;

  /// The lines that these rows need, out of `all`.
  RUSHLIGHT_INLINE Range others(Range rows, int64_t all) const {
    return {rows.end <= top ? lines : 0, rows.begin >= bottom ? all - lines : all};
  }
};

/// Packed rows times a strip of the weight.
struct IntegerGemm {
  /// The inputs of row r to line k of the weight are at `rows[r] + lhs_offset + line_starts[k]`.
  const int8_t* const* rows;
  int64_t lhs_offset;
  const int64_t* line_starts;
  int64_t lines;
  /// The lines come in runs of this many, whose inputs are adjacent.
  int64_t run_lines;
  /// Whether each column has inputs of its own, a word from the next column's.
  bool is_lanewise;
  int64_t plane;
  ZeroLines zeros;
  /// A row is cut into spans, each of which is summed in registers and has an offset to start from.
  int64_t spans;
  int64_t span_lines;
  int32_t* offsets;
  int64_t offset_stride;  ///< From span to span.

  const int8_t* rhs;
  int64_t panel_stride;
  int32_t* column_offsets;  ///< If `pack_rhs` finds them, a sum also starts from its column's.
  const std::byte* scales;  ///< Null if there is one group.
  int64_t scale_size;
  int64_t scale_panel_stride;  ///< In bytes.
  int64_t spans_per_group;

  int32_t* sums;  ///< With several spans, or with scales, these start as zeros.
  PrefetchCursor* cursor;

  /// With streams: from the start of one to that of the next, and from `rhs` to the weight's end.
  int64_t stream_panels;
  int64_t panels_left;

  void skip_rows(int64_t count) {
    rows += count;
    offsets += count;
    zeros.top -= count;
    zeros.bottom -= count;
  }
};

/// The offset of a tile's `vector`th vector from its first, in panels whose lanes are `size` apart.
RUSHLIGHT_INLINE int64_t vector_offset(uint64_t vector, int64_t panel_stride, int64_t size) {
  return vector / kVectorsPerPanel * panel_stride + vector % kVectorsPerPanel * kLanes * size;
}

/// Such Dots also take only one group of scales.
template <class Dots>
inline constexpr bool kIsForManyRows = Dots::kIsPaired || Dots::kLinesAtOnce > 1;

template <class Dots, int kRows, int kVectors>
struct IntegerTile {
  typename Dots::Sum acc[kRows][kVectors];

  template <class Function>
  RUSHLIGHT_INLINE void for_each_acc(const Function& function) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      function(acc[i / kVectors][i % kVectors], i / kVectors, i % kVectors);
  }

  using Rows = const int8_t* [kRows];

  template <bool kIsLanewise>
  RUSHLIGHT_INLINE void add_line(const Rows& x, int64_t start, const IntegerGemm& gemm,
                                 const int8_t* rhs) {
    decltype(Dots::weights(rhs)) weights[kVectors];
    // One index for all rows, where GCC would otherwise add the plane to each row's address.
    const int64_t second = Dots::kPlanes == 2 ? opaque(start + gemm.plane) : start;
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const auto shared = Dots::template inputs<splat_word>(x[row] + start, x[row] + second);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (row == 0) weights[v] = Dots::weights(rhs + vector_offset(v, gemm.panel_stride, 4));
        const int8_t* own = x[row] + v * kVectorBytes;
        Dots::add(
            acc[row][v], weights[v],
            kIsLanewise ? Dots::template inputs<load_ints>(own + start, own + second) : shared);
      }
    }
  }

  // One load brings a row's inputs to four lines, and the multiplication picks its lane.
  template <int... kLine>
  RUSHLIGHT_INLINE void add_lines(const Rows& x, int64_t start, const int8_t* rhs) {
    Ints inputs[kRows];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) inputs[row] = load_ints(x[row] + start);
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

  // Tiles share the prefetching of the next strip. One that is its strip's only tile would wait for
  // memory, unless it prefetched a cache line for each that it reads.
  template <bool kIsAlone>
  RUSHLIGHT_INLINE static void fetch(const IntegerGemm& gemm, const int8_t* rhs,
                                     uintptr_t prefetch_at) {
    if (!kIsAlone) return prefetch(prefetch_at);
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

  RUSHLIGHT_INLINE static void find_rows(const IntegerGemm& gemm, int64_t row, int64_t offset,
                                         Rows& x) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows; ++i) x[i] = opaque(gemm.rows[row + i] + offset);
  }

  /// What a tile prefetches, from `next` on, as it goes through its lines.
  struct Share {
    uintptr_t next;
    int64_t step;
  };
  RUSHLIGHT_INLINE static Share take_share(PrefetchCursor& cursor, int64_t lines) {
    const Share share = {cursor.next, cursor.next < cursor.end
                                          ? std::min<int64_t>(cursor.step * kVectors, kAlignment)
                                          : 0};
    cursor.next += lines * share.step;
    return share;
  }

  /// As `add_span`, for rows that are one run, whose spans are too short to find them for each.
  template <bool kIsAlone>
  RUSHLIGHT_INLINE void add_short_span(const IntegerGemm& gemm, const Rows& x, int64_t vector,
                                       Range lines, Share& share) {
    const int8_t* rhs =
        gemm.rhs + vector_offset(vector, gemm.panel_stride, 4) + lines.begin * Dots::kLineBytes;
    for (int64_t start = lines.begin * Dots::kDepth; start < lines.end * Dots::kDepth;
         start += Dots::kDepth, rhs += Dots::kLineBytes, share.next += share.step) {
      fetch<kIsAlone>(gemm, rhs, share.next);
      add_line<false>(x, start, gemm, rhs);
    }
  }

  /// Adds the products of these lines, for the tile at `row` and `vector`. Without kMayBeLanewise,
  /// `gemm` must not be.
  template <bool kIsAlone, bool kMayBeLanewise>
  RUSHLIGHT_INLINE void add_span(const IntegerGemm& gemm, int64_t row, int64_t vector,
                                 Range lines) {
    const int64_t* start = gemm.line_starts + lines.begin;
    // The volatile ones stay in memory, since a tall tile has no general registers to spare.
    const int64_t* const volatile end = gemm.line_starts + lines.end;
    const int8_t* rhs =
        gemm.rhs + vector_offset(vector, gemm.panel_stride, 4) + lines.begin * Dots::kLineBytes;
    // Said to be long, so that GCC gives these loops the registers before the rest of a tile.
    const auto goes_on = [&]() RUSHLIGHT_INLINE_LAMBDA {
      return __builtin_expect_with_probability(start < end, true, 0.999);
    };
    Rows x;
    if (kMayBeLanewise && gemm.is_lanewise) {
      find_rows(gemm, row, vector * kVectorBytes, x);
      for (; goes_on(); ++start, rhs += Dots::kLineBytes) add_line<true>(x, *start, gemm, rhs);
      return;
    }
    find_rows(gemm, row, gemm.lhs_offset, x);
    const Share share = take_share(*gemm.cursor, lines.size());
    uintptr_t prefetch_at = share.next;
    const volatile int64_t step = share.step;
    if constexpr (Dots::kPicksLanes && Dots::kDepth == 4) {
      const bool are_adjacent = gemm.run_lines == gemm.lines || gemm.run_lines % 4 == 0;
      for (; are_adjacent && end - start >= 4; start += 4, rhs += 4 * Dots::kLineBytes) {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < (kIsAlone ? 4 : 1); ++i)
          fetch<kIsAlone>(gemm, rhs + i * Dots::kLineBytes, prefetch_at);
        prefetch_at += 4 * step;
        add_lines<0, 1, 2, 3>(x, *start, rhs);
      }
    }
    constexpr int kLines = Dots::kLinesAtOnce;
    for (; goes_on();
         start += kLines, rhs += kLines * Dots::kLineBytes, prefetch_at += kLines * step) {
      fetch<kIsAlone>(gemm, rhs, prefetch_at);
      add_line<false>(x, *start, gemm, rhs);
    }
  }

  RUSHLIGHT_INLINE void flush(const IntegerGemm& gemm, const std::byte* scales, int32_t* out) {
    const auto place = [&](int row, int v) RUSHLIGHT_INLINE_LAMBDA {
      return out + row * kIntegerStrip + v * kLanes;
    };
    if (!kIsForManyRows<Dots> && scales != nullptr) {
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

/// Covers `rows` by `vectors` with calls of `Tiles::run<kRows, kVectors>(job, rows, vector)`, which
/// does the tiles of one column. Two last rows take tiles of `Tiles::kRowsForTwo`.
template <class Dots, class Tiles, class Job>
void cover_with_tiles(const Job& job, int64_t rows, int64_t vectors) {
  constexpr int kRows = Dots::kRows, kVectors = Dots::kVectors;
  int64_t vector = 0;
  for (; vector + kVectors <= vectors; vector += kVectors) {
    int64_t rest = rows % kRows;
    if (std::bit_ceil<uint64_t>(rest) >= kRows) rest = 0;  // A tall tile overhangs instead.
    // A tile of one row waits for its sums, so eight last rows rather take two tiles of four.
    if (kRows == 6 && Tiles::kRowsForTwo == 1 && rest == 2 && rows > 2) rest = 8;
    const int64_t tall = rows - rest;
    if (tall > 0) Tiles::template run<kRows, kVectors>(job, {0, tall}, vector);
    if (rest == 1) Tiles::template run<1, kVectors>(job, {tall, rows}, vector);
    if (rest == 2) Tiles::template run<Tiles::kRowsForTwo, kVectors>(job, {tall, rows}, vector);
    if (rest > 2) Tiles::template run<std::min(4, kRows), kVectors>(job, {tall, rows}, vector);
  }
  const auto run_narrow = [&]<int kWidth>() {
    constexpr int kHeight = std::min(Dots::kMostRows, kRows * kVectors / kWidth);
    if (vectors - vector == kWidth) Tiles::template run<kHeight, kWidth>(job, {0, rows}, vector);
  };
  [&]<int... kLess>(std::integer_sequence<int, kLess...>) {
    (run_narrow.template operator()<kLess + 1>(), ...);
  }(std::make_integer_sequence<int, kVectors - 1>());
}

/// Tiles that store their sums.
template <class Dots, bool kMayBeLanewise>
struct SummingTiles {
  static constexpr int kRowsForTwo =
      kIsForManyRows<Dots> || kHasFewTiles || Dots::kDepth == 8 ? 1 : 2;

  template <int kRows, int kVectors>
  [[gnu::noinline]] static void run(const IntegerGemm& shared, Range rows, int64_t vector) {
    const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
    const int64_t spans = kIsForManyRows<Dots> ? 1 : gemm.spans;
    using Tile = IntegerTile<Dots, kRows, kVectors>;
    constexpr bool kIsAlone = kRows <= 2 && !kIsForManyRows<Dots>;
    constexpr bool kHasShortSpans = Dots::kDepth == 8;  // Only linear layers have nibbles.
    for (int64_t row = rows.begin; row < rows.end; row += kRows) {
      [[maybe_unused]] typename Tile::Rows x;
      [[maybe_unused]] typename Tile::Share share = {};
      if constexpr (kHasShortSpans) {
        Tile::find_rows(gemm, row, 0, x);
        share = Tile::take_share(*gemm.cursor, gemm.lines);
      }
      const std::byte* scales = gemm.scales;
      if (scales != nullptr)
        scales += vector_offset(vector, gemm.scale_panel_stride, gemm.scale_size);
      for (int64_t span = 0, to_next_group = gemm.spans_per_group; span < spans; ++span) {
        Tile tile;
        const int32_t* offsets = gemm.offsets + span * gemm.offset_stride + row;
        tile.for_each_acc([&](auto& sum, int i, [[maybe_unused]] int v) RUSHLIGHT_INLINE_LAMBDA {
          sum = Dots::start(Dots::kHasOffsets ? splat_word(offsets + i) : Ints{});
          if constexpr (Dots::kIsPaired)
            sum += load_ints(gemm.column_offsets + (vector + v) * kLanes);
        });
        const int64_t begin = span * gemm.span_lines;
        Range lines = {begin, std::min(begin + gemm.span_lines, gemm.lines)};
        if constexpr (Dots::kLinesAtOnce > 1)
          lines = gemm.zeros.others({row, row + kRows}, gemm.lines);
        if constexpr (kHasShortSpans) {
          tile.template add_short_span<kIsAlone>(gemm, x, vector, lines, share);
        } else {
          tile.template add_span<kIsAlone, kMayBeLanewise>(gemm, row, vector, lines);
        }
        tile.flush(gemm, scales, gemm.sums + row * kIntegerStrip + vector * kLanes);
        if (--to_next_group == 0 && scales != nullptr) {
          to_next_group = gemm.spans_per_group;
          scales += kPanelWidth * gemm.scale_size;
        }
      }
    }
  }

  static void multiply(const IntegerGemm& gemm, int64_t rows, int64_t vectors) {
    constexpr int kStripVectors = kIntegerStrip / kLanes;
    if constexpr (!kHasFewTiles && !kIsForManyRows<Dots>) {
      if (rows == 1 && vectors == kStripVectors) return run<1, kStripVectors>(gemm, {0, 1}, 0);
    }
    cover_with_tiles<Dots, SummingTiles>(gemm, rows, vectors);
  }
};

RUSHLIGHT_END_ISA
